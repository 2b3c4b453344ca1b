"""The rules of resctrl, in memory. The emulator and the tests' fake kernel both use them."""
