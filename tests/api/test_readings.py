import numpy as np
import pytest

import pdec
from pdec.api.readings import read_readings
from tests.support.runs import DECAY, RING, write

pytestmark = pytest.mark.usefixtures("workplace")


def readings_of(table, spec=DECAY):
    write("decay.csv", table)
    return list(read_readings(pdec.compile(spec)).values())


def test_an_empty_cell_is_a_value_not_measured():
    (points, values), (slope_points, slopes) = readings_of("t,c,c_t\n0.5,0.6,\n1,,-0.3\n2,0.2,-0.1\n")
    assert points.tolist() == [[0.5], [2]] and values.tolist() == [0.6, 0.2]
    assert slope_points.tolist() == [[1], [2]] and slopes.tolist() == [-0.3, -0.1]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("t,c\n1,0.5\n\n30,0.1\n60,0.1\n", r"decay.csv:4:.*t = 30 is outside the domain.*\[0, 2\].*1 more"),
        ("t,c\n1,\n,0.5\n", r"decay.csv:3:.*no value for the coordinate `t`"),
        ("t,c\n1,\n2,\n", r"no readings"),
    ],
)
def test_a_reading_that_cannot_be_used_is_an_error(table, message):
    with pytest.raises(pdec.InputError, match=message):
        readings_of(table)


def test_a_column_lost_since_compiling_is_named():
    write("decay.csv", "t,c\n1,0.5\n")
    problem = pdec.compile(DECAY)
    write("decay.csv", "t,d\n1,0.5\n")
    with pytest.raises(pdec.InputError, match="decay.csv has no column `c`"):
        read_readings(problem)


def test_a_reading_in_a_hole_is_refused_but_one_rounded_on_its_edge_is_not():
    spec, edge = RING + 'data "decay.csv"\n', f"{np.sqrt(0.5) - 1e-7}"
    assert len(readings_of(f"x,y,u\n{edge},{edge},0.5\n", spec)[0][1]) == 1
    with pytest.raises(pdec.InputError, match="decay.csv:2:.*x = 0.5, y = 0 is outside"):
        readings_of("x,y,u\n0.5,0,0\n", spec)
