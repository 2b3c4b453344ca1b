import pytest
import yaml


@pytest.fixture
def scenario(write):
    """Writes a scenario on a Gold 6140, given its tenants and any other keys."""

    def write_scenario(tenants, **keys):
        frame = {"platform": "xeon-gold-6140", "duration": "400ms", "warmup": "100ms"}
        tree = {k: v for k, v in (frame | keys).items() if v is not None}
        return write("s.yaml", yaml.safe_dump(tree | {"tenants": tenants}, sort_keys=False))

    return write_scenario
