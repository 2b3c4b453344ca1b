"""Charts, and the pages that hold them."""
