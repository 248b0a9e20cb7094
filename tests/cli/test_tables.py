"""Titles name a table's columns, and a cell that is no number is never skipped."""

from pathlib import Path

import numpy as np
import pytest
from support import refused, report, run, write_scan

POINTS = [[1.5, 2, 0.25], [3, 1, 2]]
ANGLES = [-2.5, 40, 101.25]


def table_command(kind, text):
    Path("t.csv").write_bytes(text.encode())
    z, y, x = np.indices((4, 5, 6), np.float32)
    np.save("v.npy", x + 10 * y + 100 * z)
    if kind == "angles":
        return "info", write_scan(detector="columns = 5\nrows = 2", angles='file = "t.csv"')
    line = {
        "points": "sample v.npy --points",
        "poses": "drr v.npy --voxel 2 --detector 12,12 --poses",
        "matrix": "resample v.npy --transform",
    }[kind]
    return *line.split(), "t.csv", "-o", "out.npy", "--force"


def outcome(kind, text):
    line = table_command(kind, text)
    if kind == "angles":
        scan = report(*line)["scan"]
        return [scan["views"], *scan["degrees"]]
    run(*line)
    return np.load("out.npy")


@pytest.mark.parametrize(
    "text",
    [
        "Z, Y, X\n0.25,2,1.5\n2,1,3\n",
        "index,axis-0,axis-1,axis-2\n0,0.25,2,1.5\n1,2,1,3\n",
        ",y,x,z\n0,2,1.5,0.25\n1,1,3,2\n",
        'name,x,z,y,note\n"left, upper",1.5,0.25,2,\nP#2,3,2,1,seen twice\n',
        "Patient 7\n\nLabel\tY (mm)\tX (mm)\tZ (mm)\nleft eye\t2\t1,5\t0,25\nnose\t1\t3\t2\n",
        "# z y x\n0.25,2,1.5\n2,1,3\n",
        "z [cm];x [um];y\n0,025;1500;2\n;;\n0,2;3000;1\n",
        "y x z\ncm mm mm\n----------\n0.2 1.5 0.25 # first\n# 9 9 9\n0.1 3 2\n",
        "label,r,a,s\nF-1,-1.5,-2,0.25\nF-2,-3,-1,2\n",
        '"z","y","x"\r"0,25","2","1,5"\r"2","1","3"\r',
        '"1,5","2","0,25"\n"3","1","2"\n',
        "z,y,x\n[(0.25, 2, 1.5),\n (2, 1, 3)]\n",
        "x,y,depth\n1.5,2,0.25\n3,1,2\n",
        "a (cm),b (cm),c (cm)\n0.15,0.2,0.025\n0.3,0.1,0.2\n",
        "####\n#N\n# x marks the spot\n,1.5,2,0.25\n,3,1,2\n",
    ],
)
def test_points(text):
    assert outcome("points", text) == pytest.approx(np.dot(POINTS, [1, 10, 100]))


@pytest.mark.parametrize("seed", range(16))
def test_poses_in_any_order_and_layout(seed):
    random = np.random.default_rng(seed)
    poses = np.round(random.uniform(-3, 3, (2, 6)) * [9, 9, 9, 1, 1, 1], 2)
    expected = outcome("poses", "\n".join(" ".join(map(str, pose)) for pose in poses))
    turn, shift = [("r{}", "t{}"), ("Rot_{} (deg)", "{} (mm)"), ("angle_{} [rad]", "d{}")][seed % 3]
    titles = [name.format(axis) for name in (turn, shift) for axis in "xyz"] + ["score"]
    poses[:, :3] *= np.pi / 180 if "rad" in turn else 1
    separator, order = ",;\t "[seed % 4], random.permutation(6 + seed // 8)
    rows = [titles, *([*map(str, pose), "n/a"] for pose in poses)]
    text = "\r\n".join(separator.join(row[i] for i in order) for row in rows)
    assert outcome("poses", text.replace(".", ",") if separator == ";" else text) == pytest.approx(
        expected, abs=1e-5
    )


def test_a_pose_that_is_left_out_is_zero():
    assert np.array_equal(outcome("poses", "tx,rz\n2,30\n"), outcome("poses", "0 0 30 2 0 0"))


@pytest.mark.parametrize("kind", ["poses", "matrix"])
def test_the_entries_of_a_matrix(kind):
    named = "r11,r12,r13,r21,r22,r23,r31,r32,r33,tx,ty,tz\n0,-1,0,1,0,0,0,0,1,1,0.5,-1\n"
    assert np.array_equal(outcome(kind, named), outcome(kind, "0 -1 0 1\n1 0 0 0.5\n0 0 1 -1"))


@pytest.mark.parametrize(
    "text",
    [
        "index,angle\n0,-2.5\n1,40\n2,101.25\n",
        "file;Theta (°);time\na.tif;-2,5;10:01\nb.tif;40;10:02\nc.tif;101,25;10:03\n",
        "n degrees\n1 -2.5\n2 40\n3 101.25\n",
        "Angle of view\n-2.5\n40\n101.25\n",
        "Rotation angle list\n-2.5 40\n101.25\n",
        *(
            title + "\n" + "\n".join(map(str, np.radians(ANGLES)))
            for title in [
                "theta (rad)",
                "radians",
                "# angles in radians",
                "Rotation angle [rad]",
                "angle\nrad",
            ]
        ),
    ],
)
def test_angles(text):
    assert outcome("angles", text) == pytest.approx([3, ANGLES[0], ANGLES[-1]])


ROWS = {"angles": "5", "points": "1,2,3", "poses": "0,0,9,1,2,3", "matrix": "1,0,0,2"}


@pytest.mark.parametrize("kind", ROWS)
@pytest.mark.parametrize("cell", ["#N/A", "#DIV/0!", "#WERT!", "NA", "null", "-", "5%", "1.#INF"])
def test_a_cell_that_is_no_number_is_never_skipped(kind, cell):
    good = ROWS[kind]
    for line, rows in (2, [cell + good[1:], good, good, good]), (3, [good, good[:-1] + cell, good]):
        refused(*table_command(kind, "\n".join(["My table", *rows])), words=[f"t.csv, line {line}", cell])


@pytest.mark.parametrize(
    ("kind", "text", "words"),
    [
        ("points", "1,,2,3\n1,2,,3\n", "line 1: an empty cell"),
        ("points", ",1,2,3\n1,2,3,\n", "line 2: its empty cells"),
        ("points", "x,y,z\n1,2,3\n1,,3\n", 'line 3: "" is not a number, under the title "y"'),
        ("points", "x\ty\tz\tid\n1\t\t3\t4\n", 'line 2: ""'),
        ("points", "x,y,z\nlost,lost,lost\n1,2,3\n", 'line 2: "lost"'),
        ("points", "oops,2,3\n1,2,3\n", 'line 1: "oops"'),
        ("points", "x,y,z\n1,5,2,3\n", "line 2: the count of cells is 4"),
        ("points", "x,y,z,X\n1,2,3,4\n", '"X" names a column'),
        ("points", "depth,y,x\n1,2,3\n", '"x" is out of its usual place'),
        ("points", '"1,234",2,3\n', "decimals or thousands"),
        ("poses", "yaw,pitch,roll,x,y,z\n1,2,3,4,5,6\n", '"yaw" does not say'),
        ("poses", "tx,ty,tz,a,b,c\n1,2,3,4,5,6\n", '"tx" is out of its usual place'),
        ("points", "about 1,2,3\n1,2,3\n", 'line 1: "about"'),
        ("points", "1,(2.5),3\n", '"(2.5)" may be negative'),
        ("points", "x;y;z\n1;(2,5);3\n", '"(2,5)" is not a number'),
        ("points", "name,x,y,z\na,1,2,3\nTotal,1,2,3\n", "line 3: this row sums up"),
        ("angles", "n,theta [rad]\n0,x\n", 'under the title "theta [rad]"'),
        ("angles", "index\n0\n1\n", "must hold the angles"),
        ("angles", "0,10,,30\n", "line 1: an empty cell"),
        ("angles", "0,10,#N/A,30\n", '"#N/A"'),
        ("angles", "angle (rad)\n0 1 2\n", "line 2"),
        pytest.param("points", "title\n" * 1001 + "1 2 3", "limit of 1000 lines", id="long prose"),
        pytest.param("points", "a," * 300 + "x\n1 2 3", "limit of 256", id="many titles"),
    ],
)
def test_refusals(kind, text, words):
    refused(*table_command(kind, text), words=["t.csv", words])


def test_a_unit_in_the_title_and_in_the_scan_file_counts_once():
    line = table_command("angles", "angle (rad)\n0\n1\n2\n")
    Path(line[1]).write_text(Path(line[1]).read_text() + 'unit = "radians"\n')
    assert report(*line)["scan"]["degrees"] == pytest.approx(np.degrees([0, 2]))
    Path("t.csv").write_text("angle (deg)\n0\n1\n2\n")
    refused(*line, words=["unit is not the one in the title of", "t.csv"])
