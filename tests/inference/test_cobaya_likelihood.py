import numpy as np
import pytest

import polarsky

cobaya = pytest.importorskip("cobaya")
YAML = """
likelihood:
  polarsky.CobayaLikelihood:
    file: {folder}/likelihood.safetensors
params:
  r: {{prior: {{min: 0, max: 10}}, ref: {start}, proposal: {width}}}
  Alens: {{prior: {{dist: norm, loc: 1, scale: 0.05}}, proposal: 0.03}}
sampler:
  mcmc: {{seed: 1, max_samples: 2000, Rminus1_stop: 0.000001}}
output: {folder}/chain
"""


@pytest.mark.parametrize("method", ["bayes", "purepath"])
def test_chains_from_a_yaml_file_agree_with_the_posterior(sky, results, method, tmp_path):
    getdist = pytest.importorskip("getdist")
    result = results.get(method) or polarsky.clean(sky.maps, "litebird-8", method=method)
    polarsky.write_result(result, tmp_path)
    r = result.r
    (tmp_path / "run.yaml").write_text(YAML.format(folder=tmp_path, start=r.high68, width=(r.high68 - r.low68) / 2))
    cobaya.run(str(tmp_path / "run.yaml"))
    chain = getdist.loadMCSamples(str(tmp_path / "chain"), no_cache=True, settings={"ignore_rows": 0.2})
    inside = (r.low68 <= chain["r"]) & (chain["r"] <= r.high68)
    assert np.average(inside, weights=chain.weights) == pytest.approx(0.683, abs=0.06)
    assert chain.mean("Alens") == pytest.approx(result.a_lens.best, abs=0.01)


def test_it_shares_r_and_alens_with_camb(results, tmp_path):
    pytest.importorskip("camb")
    polarsky.write_result(results["bayes"], tmp_path)
    seen = []

    def other(_self):
        seen.append(_self.provider.get_Cl()["bb"][80])
        return 0

    model = cobaya.get_model(
        {
            "likelihood": {
                "polarsky.CobayaLikelihood": {"file": str(tmp_path / "likelihood.safetensors")},
                "other": {"external": other, "requires": {"Cl": {"bb": 100}}},
            },
            "theory": {"camb": None},
            "params": {"r": {"prior": [0, 1]}, "Alens": {"prior": [0, 2]}, "H0": 67, "ombh2": 0.022, "omch2": 0.12},
        }
    )
    for r in (0.002, 0.02):
        assert model.loglikes({"r": r, "Alens": 1.1})[0][0] == pytest.approx(results["bayes"].likelihood(r, 1.1))
    assert seen[1] > 1.5 * seen[0]
