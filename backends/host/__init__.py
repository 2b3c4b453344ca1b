"""The host backend: resctrl, MSRs and perf events on a real machine. It never imports `sim`."""
