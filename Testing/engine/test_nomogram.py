import json
import subprocess
import sys
from dataclasses import asdict, replace
from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from scipy.special import expit, logit

from lungstrata.errors import InputError
from lungstrata.ggn import Model, build_nomogram, published
from lungstrata.ggn.model import Formula, Scale
from lungstrata.ggn.nomogram_figure import nomogram_figure
from lungstrata.stats.nomogram import Predictor, lay_out

SCALES = [
    Scale(0.5, 0.12, 0.1, 0.8),
    Scale(0.033, 0.004, 0.02, 0.044),
    Scale(300, 800, 3, 4000),
    Scale(-740, 70, -900, -500),
]
MODEL = replace(published(), scaling=dict(zip(published().features, SCALES, strict=True)))
NODULE = dict(zip(MODEL.features, (0.56, 0.035, 1100, -705), strict=True), pleural_indentation=0, margin="spiculated")


@pytest.mark.parametrize(
    ("pleura", "margin", "risk"), [(0, "smooth", 0.196), (0, "Lobulated", 0.632), (True, 0, 0.783), ("yes", 1.0, 0.962)]
)
def test_the_published_semantic_model(pleura, margin, risk):
    score = published().score({"pleural_indentation": pleura, "margin": margin})
    assert score.semantic.value == pytest.approx(risk, abs=5e-4)


def test_the_published_texture_formula_takes_z_scores_and_nothing_else():
    for answer in (published().score(NODULE).texture, published().score(NODULE).combined):
        assert (answer.value, answer.bounds) == (None, None)
        assert "ggn scale" in answer.reason
    assert build_nomogram(published(), "texture") is None
    texture = expit(0.1580 + 1.2387 * 0.5 - 0.6595 * 0.5 - 0.5846 * 1 + 0.4534 * 0.5)
    assert MODEL.score(NODULE).combined.value == pytest.approx(expit(-3.139 + 3.623 * texture + 2.713 * expit(0.539)))
    assert replace(MODEL, standardised=True).score(NODULE).texture.value is None


@pytest.mark.parametrize("unanswered", [None, float("nan"), "", "unknown"])
def test_an_unanswered_sign_gives_bounds_and_no_probability(unanswered):
    score = MODEL.score(NODULE | {"margin": unanswered})
    assert score.texture.value
    for part in ("semantic", "combined"):
        assert (score.of(part).value, score.of(part).reason) == (None, "unanswered: margin")
        assert score.of(part).bounds == tuple(MODEL.score(NODULE | {"margin": sign}).of(part).value for sign in (0, 1))


def test_bad_values_are_refused_and_odd_ones_noted():
    with pytest.raises(InputError, match="margin is 2"):
        MODEL.score(NODULE | {"margin": 2})
    assert "Correlation" in MODEL.score(NODULE | {"original_glcm_Correlation": np.inf}).combined.reason
    assert "SD from the mean" in MODEL.score(NODULE | {"original_firstorder_10Percentile": 1e9}).notes[0]


@pytest.mark.parametrize(
    "damage",
    [{"kind": "ctc"}, {"format_version": 99}, {"semantic": None}, {"texture": {"intercept": "1", "weights": {}}}],
)
def test_a_model_survives_saving_and_a_damaged_one_is_refused(damage, tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(MODEL.to_json()))
    assert Model.read(tmp_path) == MODEL
    with pytest.raises(InputError):
        Model.from_json(MODEL.to_json() | damage)


def test_scoring_and_geometry_need_only_the_standard_library():
    code = (
        "import sys; from lungstrata.ggn import build_nomogram, published; build_nomogram(published(), 'semantic', {});"
        "assert not {'numpy', 'pandas', 'scipy', 'sklearn', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_points_match_rms(reference):
    rms = json.loads((reference / "stats/lrm_nomogram.json").read_text())
    weights, chart = rms["coef"], rms["nomogram"]
    predictors = []
    for name, axis in chart["axes"].items():
        logits = [weights.get(f"race={v}", 0) if name == "race" else weights[name] * v for v in axis["value"]]
        predictors.append(Predictor(name, name, [(index, "", value) for index, value in enumerate(logits)]))
    ours = lay_out(weights["Intercept"], predictors, "Risk")
    for axis in ours.axes[1:-2]:
        points = [tick.points for tick in sorted(axis.ticks, key=lambda tick: tick.value)]
        assert points == pytest.approx(chart["axes"][axis.name]["points"], abs=1e-9)
    assert ours.points_per_logit == pytest.approx(chart["points_per_logit"])
    assert ours.logit_at_zero_points == pytest.approx(chart["logit_at_zero_points"])
    totals = {tick.value: tick.points for tick in ours.axes[-1].ticks}
    assert [totals[risk] for risk in chart["risk"]] == pytest.approx(chart["total_points_at_risk_exact"])


def printed_scales(figure):
    """For each row of the drawing, its tick labels and where they stand, as a reader sees them."""
    (axes,) = figure.axes
    rows = {}
    ticks = {(round(y), x) for lines in axes.collections for (x, y), (other, _) in lines.get_segments() if x == other}
    for text in axes.texts:
        x, y = text.get_position()
        if text.get_horizontalalignment() == "center":
            assert (round(y), x) in ticks
            rows.setdefault(round(y), {})[text.get_text().replace("−", "-")] = x
    return list(rows.values())


def ruler(scale, transform=float):
    """The line from a printed scale's values to their places."""
    return np.poly1d(np.polyfit([transform(float(label)) for label in scale], list(scale.values()), 1))


def read_off(model, part, inputs):
    points, *predictors, total, risk = printed_scales(nomogram_figure(build_nomogram(model, part)))
    places = [s[v] if isinstance(v, str) else ruler(s)(v) for s, v in zip(predictors, inputs, strict=True)]
    earned = sum((ruler(points) - place).roots[0] for place in places)
    return expit((ruler(risk, logit) - ruler(total)(earned)).roots[0])


def test_reading_the_drawn_nomograms_gives_the_models_probability():
    texture = read_off(MODEL, "texture", [NODULE[name] for name in MODEL.features])
    semantic = read_off(MODEL, "semantic", ["absent", "lobulated or spiculated"])
    score = MODEL.score(NODULE)
    assert (texture, semantic, read_off(MODEL, "combined", [texture, semantic])) == pytest.approx(
        (score.texture.value, score.semantic.value, score.combined.value)
    )


@pytest.mark.parametrize("part", MODEL.parts)
@pytest.mark.parametrize("change", [{}, {"margin": None}, {"original_firstorder_10Percentile": -300}])
def test_a_nodules_mark_stands_at_its_probability(part, change):
    chart = build_nomogram(MODEL, part, NODULE | change)
    figure = nomogram_figure(chart)
    marks = [line.get_xdata() for line in figure.axes[0].lines if line.get_gid() == "mark"]
    bounds = MODEL.score(NODULE | change).of(part).bounds
    assert [marks[-1][0], marks[-1][-1]] == pytest.approx(ruler(printed_scales(figure)[-1], logit)(logit(bounds)))
    assert all(-1e-9 <= axis.mark[0] <= axis.mark[1] <= axis.end + 1e-9 for axis in chart.axes[1:])
    assert json.loads(json.dumps(asdict(chart)))["axes"][-1]["mark_label"]


def test_labels_never_overlap_or_leave_the_page_however_short_an_axis():
    names = [r"a$\b$", "wavelet-LLH_glszm_SmallAreaHighGrayLevelEmphasis", "c", "d"]
    scales = [Scale(0, 1e-7, -2e-7, 3e-7), Scale(1e9, 1e9, 5, 9e9), Scale(0.9991, 2e-4, 0.9985, 0.9996), SCALES[3]]
    texture = Formula(0, dict(zip(names, (3, 0.02, -0.9, 0.3), strict=True)))
    model = Model(Formula(0, {"x": 3, "margin": 0.2}), texture, None, "", dict(zip(names, scales, strict=True)))
    for part in model.parts:
        figure = nomogram_figure(build_nomogram(model, part))
        renderer = FigureCanvasAgg(figure).get_renderer()
        boxes = [text.get_window_extent(renderer) for text in figure.axes[0].texts]
        assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
        assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
