import errno
import json

import pytest
from fake_kernel import skylake_rdt

from waylab.backends.emulator.resctrl.filesystem import ResctrlModel


@pytest.mark.parametrize("version", [(6, 1), (6, 12)])
def test_the_model_answers_as_real_kernels_did(shared_data, version):
    file = shared_data / "resctrl" / "transcript-{}.{}.jsonl".format(*version)
    machine, *steps = map(json.loads, file.read_text().splitlines())
    bystanders = next(s["result"] for s in steps if (s["op"], s["path"]) == ("read", "tasks"))
    living = {machine["tasks"]["writer"], *map(int, bystanders.split())}
    writer = machine["tasks"]["writer"]
    model = ResctrlModel(skylake_rdt((0, 1), 4), lambda: living, lambda: writer, version)
    acts = {"read": model.read, "write": model.write, "mkdir": model.make, "rmdir": model.remove}
    acts["listdir"] = lambda path: "".join(f"{name}\n" for name in model.names(path.strip(".")))
    for step in steps:
        answer = {"result": None, "errno": None}
        try:
            data = [] if step["data"] is None else [step["data"]]
            answer["result"] = acts[step["op"]](step["path"], *data)
        except OSError as error:
            answer["errno"] = errno.errorcode[error.errno]
        assert step | answer | {"last_cmd_status": model.read("info/last_cmd_status")} == step
    assert len(steps) > 100
