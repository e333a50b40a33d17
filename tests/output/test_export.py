import csv
import sys

import numpy as np
import onnxruntime
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersVerdict import vtkCellSizeFilter
from vtkmodules.vtkIOLegacy import vtkUnstructuredGridReader
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

import pdec
from tests.support.runs import FEW_STEPS, HEAT, LOOP, RING, ROD, command, solved

pytestmark = pytest.mark.usefixtures("workplace", "no_pictures")

BLOCK = """space x in [0, 1], y in [0, 2], z in [0, 3]
time t in [0, 1]
field u(x, y, z, t)
u_t = -u
u = x + y*z on t = 0
"""

FAR_AND_INSULATED = """space x in [1e6 + 0.1, 1e6 + 1.1]
time t in [0, 1]
field u(x, t)
u_t = u_xx/10
u(x, 0) = cos(pi*(x - 1e6 - 0.1))
dn(u) = 0 on boundary
"""

LAYERS = """space x in [0, 1]
field u(x)
let k = 1 if x < 0.4 else 5
(k*u')' = 0
u(0) = 0
u(1) = 1
"""

SPECIAL = """space x in [0.1, 0.9]
field u(x)
u' = 1
u(0.1) = 0
ansatz u = net + sinh(x) + cosh(x) + sech(x) + asinh(x) + acosh(1 + x) + atanh(x) + tan(x) + asin(x) + acos(x) +
  atan(x) + atan2(x, 2 - x) + erf(x) + erfc(x/2) + log(x) + sqrt(x) + min(x, 0.5) + max(x, 0.3) + abs(x - 0.5)
"""

PACKET = """space x in [-1, 1]
time t in [0, 0.1]
field h(x, t) complex
1j*h_t = -h_xx
h(x, 0) = (1 - x^2)*exp(2j*x)/(2 + 1j*x)
h(-1, t) = h(1, t) = 0
"""


def read_mesh(path):
    """VTK's own reader, with each cell's size."""
    reader = vtkXMLUnstructuredGridReader() if path.endswith(".vtu") else vtkUnstructuredGridReader()
    reader.SetFileName(path)
    sizes = vtkCellSizeFilter()
    sizes.SetInputConnection(reader.GetOutputPort())
    sizes.Update()
    return sizes.GetOutput()


def test_csv_and_npz_hold_the_solutions_very_values():
    solved(HEAT).save("run")
    for name in ("values.csv", "values.npz"):
        assert command("export", "run", "-o", name, "--grid", "5,3").exit_code == 0
    with open("values.csv", newline="") as file, np.load("values.npz") as archive:
        rows = list(csv.DictReader(file))
        for columns in (archive, {name: [float(row[name]) for row in rows] for name in "xtu"}):
            assert len(columns["u"]) == 15
            np.testing.assert_array_equal(columns["u"], solved(HEAT)(x=columns["x"], t=columns["t"])["u"])


@pytest.mark.parametrize("path", ["ring.vtu", "ring.vtk"])
def test_vtk_cells_cover_the_domain_and_names_stay_text(path):
    name = "u if x < π else 0"
    solved(RING).export(path, name, grid=101)
    mesh = read_mesh(path)
    x, y, _ = vtk_to_numpy(mesh.GetPoints().GetData()).T
    assert np.hypot(x, y).min() > 0.999
    assert 0.93 < vtk_to_numpy(mesh.GetCellData().GetArray("Area")).sum() / (3 * np.pi) < 1
    np.testing.assert_allclose(vtk_to_numpy(mesh.GetPointData().GetArray(name)), x * y, atol=0.02)


def test_vtk_has_lines_and_solids_and_needs_a_fourth_coordinate_fixed():
    solved(ROD).export("rod.vtu")
    assert vtk_to_numpy(read_mesh("rod.vtu").GetCellData().GetArray("Length")).sum() == pytest.approx(1)
    solution = pdec.train(BLOCK, **FEW_STEPS)
    solution.export("block.vtu", grid=3, fix={"t": 1})
    np.testing.assert_allclose(vtk_to_numpy(read_mesh("block.vtu").GetCellData().GetArray("Volume")), [0.75] * 8)
    with pytest.raises(pdec.InputError, match="--fix"):
        solution.export("block.vtu", grid=3)


@pytest.mark.parametrize(
    ("text", "settings", "error"),
    [
        (FAR_AND_INSULATED, {"windows": 2, "steps": 8}, 1e-8),
        (LOOP, {"dtype": "float32"}, 1e-5),
        (LAYERS, {}, 1e-12),
        (PACKET, {}, 1e-12),
        (SPECIAL, {}, 1e-5),
    ],
    ids=["windows", "periodic", "layers", "complex", "special functions"],
)
def test_onnx_gives_the_solution_in_its_box_and_nan_beyond(text, settings, error):
    solution = pdec.train(text, **FEW_STEPS | settings)
    solution.export("model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")
    low, high = np.array([(entry["low"], entry["high"]) for entry in solution.problem.manifest["coordinates"]]).T
    points = np.random.default_rng(0).uniform(low - 0.1 * (high - low), high, (101, len(low)))
    (values,) = session.run(None, {"points": points.astype(settings.get("dtype", "float64"))})
    fields = solution(
        dict(zip(session.get_modelmeta().custom_metadata_map["coordinates"].split(","), points.T, strict=True)),
        outside="nan",
    )
    parts = [
        part for field in fields.values() for part in ((field.real, field.imag) if np.iscomplexobj(field) else [field])
    ]
    expected = np.stack(parts, axis=1)
    np.testing.assert_allclose(values, expected, atol=error)


@pytest.mark.parametrize(("library", "path"), [("meshio", "rod.vtu"), ("onnx", "rod.onnx")])
def test_a_missing_extra_is_named(monkeypatch, library, path):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(pdec.InputError, match=rf"(?s)`{library}`.*\[export\]"):
        solved(ROD).export(path)
