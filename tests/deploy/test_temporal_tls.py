"""Temporal behind TLS. The chart's flows run through the same gate with the right credentials."""

from tests.harness import eventually
from tests.harness.temporal_gate import API_KEY, temporal_gate


async def test_a_stale_api_key_fails_readiness_and_a_restart_takes_up_the_new_one(sandbox, podfit, tmp_path):
    async with temporal_gate(sandbox) as gate:
        env = {"TEMPORAL_ADDRESS": gate.address}
        for name, pem in (
            ("SERVER_CA_CERT", gate.ca),
            ("CLIENT_CERT", gate.client_cert),
            ("CLIENT_KEY", gate.client_key),
        ):
            (tmp_path / name).write_bytes(pem)
            env[f"TEMPORAL_TLS_{name}_PATH"] = tmp_path / name
        stale = await podfit("bridge", env=env | {"TEMPORAL_API_KEY": "expired-key"}, wait=False)

        await eventually(lambda: "the API key is not valid" in stale.log)
        status, why = await stale.get("/readyz")
        assert status == 503 and "the API key is not valid" in why
        assert await stale.terminate() == 0
        assert "expired-key" not in stale.log + why

        renewed = await podfit("bridge", env=env | {"TEMPORAL_API_KEY": API_KEY})
        assert "podfit_temporal_up 1.0" in (await renewed.get("/metrics"))[1]
        await renewed.kill()
