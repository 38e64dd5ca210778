"""A matmul's failures are diagnosed like any others, on the simulated GPU."""

from blasmatrix import api
from blasmatrix.results.findings import merge
from search.test_matmul import HALF, library, nvidia, planted, settings  # noqa: F401


def test_a_wrong_matmul_is_one_finding_with_a_trigger(settings):  # noqa: F811
    faulty = planted(settings, "bias_axis", routines=HALF, tier="quick")
    run = api.run(faulty, ["-k", "algorithms"])
    (finding,) = merge(finding for test in run.failures for finding in test.findings)
    assert "epilogue" in finding.trigger
