"""What people have measured on real Xeons comes out of the mechanisms, with no special case."""

from waylab.scenarios import load, run


def miss_ratios(summary):
    return {name: tenant["llc_miss_ratio"] for name, tenant in summary["tenants"].items()}


def test_small_pages_miss_in_a_partition_that_1g_pages_fit():
    missed = miss_ratios(run("page-size"))
    assert missed["4K"] > missed["thp"] > 0.05
    assert missed["1G"] < 0.001


def test_the_lower_of_two_overlapping_masks_pays_whoever_holds_it():
    missed = miss_ratios(run("overlap"))
    assert missed["lower"] > 2 * missed["upper"] > 0
    swap = {"tenants.lower.mask": "0x3f0", "tenants.upper.mask": "0x03f"}
    swapped = miss_ratios(run(load("overlap", swap)))
    assert swapped["upper"] > 2 * swapped["lower"] > 0


def test_large_packets_leak_from_ddios_ways_and_more_ways_hold_them():
    def leaky(packet, ways):
        sizes = {f"tenants.echo-{each}.workload.packet": packet for each in "ab"}
        short = {"duration": "1s", "warmup": "200ms", "ddio.ways": ways}
        return run(load("leaky-dma", sizes | short))

    small, large, widened = leaky("64B", 2), leaky("1500B", 2), leaky("1500B", 6)
    assert small["ddio"]["write_miss_ratio"] < 0.05
    assert large["ddio"]["write_miss_ratio"] > 0.3
    assert large["memory_bytes_per_second"] > 5 * small["memory_bytes_per_second"]
    assert widened["memory_bytes_per_second"] < large["memory_bytes_per_second"]


def test_a_private_mask_on_ddios_ways_loses_lines_to_the_nic():
    tenants = run("latent-contender")["tenants"]
    apart, on_ddio = tenants["apart"], tenants["on-ddio"]
    assert on_ddio["mean_latency_seconds"] > 1.1 * apart["mean_latency_seconds"]
    assert "router.nic" in on_ddio["llc_lines_evicted_by"]
    assert "router.nic" not in apart["llc_lines_evicted_by"]
