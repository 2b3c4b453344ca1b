"""Small scenarios for the tests of the default mode's shortcuts."""


def on_skylake(duration, warmup="0s", **tenants):
    return {
        "platform": "xeon-gold-6140",
        "duration": duration,
        "warmup": warmup,
        "tenants": tenants,
    }


def only(summary):
    (tenant,) = summary["tenants"].values()
    return tenant
