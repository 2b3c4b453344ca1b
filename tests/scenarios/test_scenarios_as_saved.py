"""Scenario files as people type and save them, and the limits on them."""

import pytest

from waylab.models import InputError
from waylab.scenarios import load

CLEAN = """platform: xeon-gold-6140
duration: 1s
tenants:
  router:
    mask: 0x7ff
    priority: critical
    pages: 1G
    workload: {kind: forwarder, rate: 40Gbps, flows: 1000000, touch: all}
  scan:
    bandwidth: 50%
    workload: {kind: random, size: 8MiB}
"""
SPELLINGS = [
    ("\n", "\r\n"),
    ("\n", "  \n\n"),
    ("platform", "\ufeff# My study\n---\nplatform"),
    ("xeon-gold", "Xeon-Gold"),
    ("0x7ff", "7ff"),
    ("0x7ff", "0x7FF"),
    ("0x7ff", "'0X7FF'"),
    ("critical", "Critical"),
    ("1G\n", "1 GiB\n"),
    ("forwarder", "FORWARDER"),
    ("40Gbps", "40 Gb/s"),
    ("1000000", "1e6"),
    ("1000000", "1_000_000"),
    ("8MiB", "8 MB"),
    ("50%", "50 %"),
    ("1s", "1000 ms"),
]
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(18))


@pytest.mark.parametrize(("clean", "saved"), SPELLINGS)
def test_another_spelling_gives_the_same_run(write, clean, saved):
    assert clean in CLEAN
    respelt = load(write("b.yaml", CLEAN.replace(clean, saved)))
    assert respelt.timeline == load(write("a.yaml", CLEAN)).timeline


@pytest.mark.parametrize(
    ("clean", "saved", "message"),
    [
        ("0x7ff", "600", ":5: tenants.router.mask = 600: could be hex or decimal; write 0x600"),
        ("1s", "1", ":2: duration = 1: "),
        ("  scan:", "  router:", ":9: tenants.router: is given twice"),
        ("    pages", "\tpages", ":7: not valid YAML"),
        ("priority", "Priority", "did you mean priority?"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_line(write, clean, saved, message):
    with pytest.raises(InputError) as refusal:
        load(write("a.yaml", CLEAN.replace(clean, saved)))
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "#" * 2**22, "larger than 4 MiB"),
        ("a: " + "[" * 30 + "]" * 30, "nested 20 deep"),
        ("a: &a [*a]", "nested 20 deep"),
        (BOMB, "500000 values, aliases expanded"),
        (
            CLEAN + "  t: &t {pids: 2}\n" + "".join(f"  t{n}: *t\n" for n in range(4096)),
            "allowed: 1 to 4096",
        ),
    ],
    ids=["size", "nesting", "cycle", "aliases", "tenants"],
)
def test_input_past_a_limit_is_refused(write, content, message):
    with pytest.raises(InputError, match=message):
        load(write("a.yaml", content))


def test_the_order_of_an_events_keys_does_not_matter():
    changes = {
        "tenants.a.workload.size": "64KiB",
        "tenants.a.workload": {"kind": "zipf", "size": 1},
    }
    tenants = {"a": {"workload": {"kind": "random", "size": "1MiB"}}}
    tree = {"platform": "xeon-gold-6140", "duration": "2ms", "tenants": tenants}
    one, other = (
        load(tree | {"events": [{"at": "1ms", "set": dict(order)}]}).timeline
        for order in (changes.items(), reversed(changes.items()))
    )
    assert one == other


def test_the_last_set_wins_though_its_key_came_before(command, small):
    keys = (f"--set=tenants.fits.{each}" for each in ("ways=2", "mask=0x7", "ways=5"))
    assert command("run", small, *keys, "--json").json["tenants"]["fits"]["mask"] == "0x01f"


def test_memory_traffic_without_capitals_is_not_taken_for_bits(write):
    with pytest.raises(InputError, match="could be bits or bytes"):
        load(write("s.yaml", CLEAN.replace("50%", "8gb/s")))
