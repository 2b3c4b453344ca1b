"""The host backend: resctrl, MSRs and perf events on a real machine. It never imports `sim`."""

import platform

from ...models import InputError

if platform.system() != "Linux":
    raise InputError("the host backend needs Linux")
