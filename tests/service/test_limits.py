"""Each limit, against a real process under a memory cap. Running out of memory shows as a 500."""

import io
import json
import struct
import zipfile
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, product

import numpy as np
import openpyxl
import pytest
from samples import RUTILE, columns, rock_salt, simulate

MIB = 2**20
JSON = {"Content-Type": "application/json"}
SCAN_ROUTES = ["search/xrd/file", "embed/xrd/file", "classify/xrd/file?label=a&label=b"]
STRUCTURE_ROUTES = [
    *("search/structure", "embed/structure", "classify/structure?label=a&label=b"),
    *("predict", "predict/conductor", "predict/transition", "explain"),
]
SHEET = "xl/worksheets/sheet1.xml"


def zipped(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(rows, dimension="A1:B2"):
    buffer = io.BytesIO()
    openpyxl.Workbook().save(buffer)
    with zipfile.ZipFile(buffer) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    sheet = (
        '<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">'
        f'<dimension ref="{dimension}"/><sheetData>{rows}</sheetData></worksheet>'
    )
    return zipped(members | {SHEET: sheet})


def row(number, **cells):
    content = "".join(f'<c r="{name}{number}"><v>{v}</v></c>' for name, v in cells.items())
    return f'<row r="{number}">{content}</row>'


def understated():
    data = bytearray(zipped({"xl/workbook.xml": "", "[Content_Types].xml": bytes(200 * MIB)}))
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 100)
    return bytes(data)


def xrdml(starts, points=50):
    scans = "".join(
        f'<scan scanAxis="Gonio"><dataPoints><positions axis="2Theta" unit="deg"><startPosition>'
        f"{start}</startPosition><endPosition>{start + 0.1}</endPosition></positions>"
        '<commonCountingTime unit="seconds">1</commonCountingTime>'
        f'<intensities unit="counts">{"10 " * points}</intensities></dataPoints></scan>'
        for start in starts
    )
    return (
        '<xrdMeasurements xmlns="http://www.xrdml.com/XRDMeasurement/1.5">'
        f"<xrdMeasurement>{scans}</xrdMeasurement></xrdMeasurements>"
    )


def cif(cell="5 5 5", sites="Si 0 0 0\n", symmetry="_symmetry_space_group_name_H-M 'P 1'"):
    lengths = "".join(f"_cell_length_{x} {v}\n" for x, v in zip("abc", cell.split(), strict=True))
    tags = "".join(f"_atom_site_{tag}\n" for tag in ("label", "fract_x", "fract_y", "fract_z"))
    return f"data_x\n{lengths}{symmetry}\nloop_\n{tags}{sites}"


def translations(count, tag="_symmetry_equiv_pos_as_xyz"):
    steps = islice(product(range(24), repeat=3), count)
    return f"loop_\n{tag}\n" + "".join("x+{}/24,y+{}/24,z+{}/24\n".format(*s) for s in steps)


def poscar(counts):
    return f"x\n1\n5 0 0\n0 5 0\n0 0 5\n{counts}\nDirect\n0 0 0\n"


BAD_SCANS = {
    "size.xy": (lambda: b"1" * (33 * MIB), 413, "32 MiB"),
    "points.xy": (lambda: "1 1\n" * 1_000_001, 413, "1000000"),
    "lines.xy": (lambda: "1 1" + "\n" * (31 * MIB), 413, "values"),
    "cells.csv": (lambda: ("11," * 5000 + "\n") * 2000, 413, "values"),
    "cells.txt": (lambda: ("11 " * 5000 + "\n") * 2000, 413, "values"),
    "ranges.xy": (lambda: columns(range(1, 21), range(20)) * 1001, 413, "1000 scans"),
    "ranges.xrdml": (lambda: xrdml([10] * 1001), 413, "1000 scans"),
    "joins.xrdml": (lambda: xrdml(np.arange(900) / 8 + 5), 413, "too many to join"),
    "nodes.xrdml": (
        lambda: xrdml([10]).replace("<scan", "<a/>" * 7 * MIB + "<scan"),
        413,
        "values",
    ),
    "entities.xrdml": (lambda: '<!DOCTYPE x [<!ENTITY a "b">]>' + xrdml([10]), 422, "entities"),
    "unpacked.brml": (lambda: zipped({"a": bytes(129 * MIB)}), 413, "unpacks"),
    "members.brml": (lambda: zipped(dict.fromkeys(map(str, range(10_001)), "")), 413, "10000"),
    "rows.rasx": (lambda: zipped({"Data0/Profile0.txt": "1 1\n" * 20 * MIB}), 413, "values"),
    "understated.xlsx": (understated, 422, "zip container"),
    "bzip2.xlsx": (lambda: zipped({"xl/workbook.xml": "a"}, zipfile.ZIP_BZIP2), 422, "deflate"),
    "wide.xlsx": (lambda: workbook("".join(row(n, XFD=1) for n in range(1, 9999))), 413, "cells"),
    "long.xlsx": (lambda: workbook(row(2_000_000_000, A=1)), 413, "cells"),
    "corners.xlsx": (lambda: workbook(row(10**6, XFD=1), "A1:XFD1000000"), 422, "no two columns"),
}
BAD_STRUCTURES = {
    "volume": (lambda: cif("400 400 400"), 413, "100000 Å³"),
    "edge": (lambda: cif("3 3 9000"), 413, "500 Å"),
    "thin": (lambda: cif("0.001 400 400"), 422, "flat"),
    "sites": (lambda: cif("40 40 40", "Si 0 0 0\n" * 5001), 413, "5000 atoms"),
    "images": (
        lambda: cif(
            "40 40 40", "".join(f"Si 0.0{n} 0 0.0{n}\n" for n in range(7)), translations(1000)
        ),
        413,
        "5000 atoms",
    ),
    "operations": (lambda: cif(symmetry=translations(5000)), 413, "1536"),
    "magnetic": (
        lambda: cif(
            symmetry=translations(1500, "_space_group_symop_magn_operation_xyz")
            + translations(1500, "_space_group_symop_magn_centering_xyz")
        ),
        413,
        "1536",
    ),
    "repeats": (lambda: cif("40 40 40", "Si 0 0 0\n" * 5000, translations(1500)), 413, "times"),
    "values": (lambda: cif() + "loop_\n_a\n" + "11 " * 4_000_000, 413, "values"),
    "lines": (lambda: "atom 0\n" * 2_000_000, 413, "values"),
    "blocks": (
        lambda: "".join(cif().replace("_x\n", f"_{n}\n", 1) for n in range(10_001)),
        413,
        "blocks",
    ),
    "counts": (lambda: poscar("Si\n9_000_000_000"), 413, "5000 atoms"),
    "folded counts": (lambda: poscar("Si\nO\n1\n9000000000"), 413, "5000 atoms"),
    "nesting": (lambda: '{"sites":' + "[" * 100_000, 422, "recursion"),
    "branches": (lambda: '{"sites":[' + "[]," * 10 * MIB + "[]]}", 413, "JSON"),
}
BAD_JSON = {
    "nesting": (lambda: "[" * 100_000, 422, "recursion"),
    "branches": (lambda: "[" + "{}," * 10 * MIB + "{}]", 413, "JSON"),
    "values": (lambda: "[" + "0.1," * 7 * MIB + "0]", 413, "JSON"),
    "wrong items": (
        lambda: json.dumps({"embedding": ["a"] * 10**6, "intensity": ["a"] * 10**6}),
        422,
        "body",
    ),
    "digits": (lambda: '{"d": [1], "intensity": [' + "9" * 10**6 + "]}", 422, "JSON"),
    "encoding": (lambda: b'{"text": "\xff"}', 422, "JSON"),
}


def assert_refused(reply, status, cause):
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text


@pytest.mark.parametrize("name", BAD_SCANS)
def test_a_scan_past_a_limit(server, name):
    make, status, cause = BAD_SCANS[name]
    # They share a reader, so the routes take turns.
    route = SCAN_ROUTES[list(BAD_SCANS).index(name) % len(SCAN_ROUTES)]
    reply = server.client.post(f"/v1/{route}", files={"file": (name, make())})
    assert_refused(reply, status, cause)


@pytest.mark.parametrize("name", BAD_STRUCTURES)
def test_a_structure_past_a_limit(server, name):
    make, status, cause = BAD_STRUCTURES[name]
    files = {"file": ("a", make())}
    for route in STRUCTURE_ROUTES:
        assert_refused(server.client.post(f"/v1/{route}", files=files), status, cause)
    assert server.client.post("/v1/materials", files=files).status_code in (413, 422)


@pytest.mark.parametrize("name", BAD_JSON)
def test_json_past_a_limit(server, name):
    make, status, cause = BAD_JSON[name]
    for route in ("search/xrd", "embed/xrd", "classify/xrd?label=a&label=b", "embed/text", "map"):
        reply = server.client.post(f"/v1/{route}", content=make(), headers=JSON)
        assert_refused(reply, status, cause)


def test_options_and_batches_past_a_limit(server, half_sent):
    get, post, files = server.client.get, server.client.post, [("file", ("a", "1"))]
    assert_refused(get("/v1/search/text", params={"q": "a" * 1001}), 413, "1000")
    assert_refused(get("/v1/search/text?q=oxides&top_k=101"), 422, "top_k")
    assert_refused(post("/v1/search/xrd/file", files=files * 2), 413, "Too many files")
    assert_refused(post("/v1/search/xrd/batch", files=files * 1001), 413, "Too many files")
    assert_refused(post("/v1/search/xrd/batch?top_k=100", files=files * 251), 413, "25000")
    assert_refused(post("/v1/search/xrd/batch?curves=true", files=files), 422, "curves")
    assert half_sent(server.client, "/v1/search/xrd/batch", 513 * MIB).getresponse().status == 413


def test_a_flood_of_large_bodies_is_answered_or_told_to_wait(server):
    body = b'{"two_theta": [' + b"1.5, " * 2_000_000 + b'1], "intensity": [1]}' + b" " * 20 * MIB

    def send(_):
        return server.client.post("/v1/search/xrd", content=body, headers=JSON).status_code

    with ThreadPoolExecutor(64) as pool:
        assert 422 in (statuses := set(pool.map(send, range(64))))
    assert statuses <= {422, 429}


def test_a_scan_of_60000_points_is_within_the_limits(server):
    angles, counts = simulate([(RUTILE, 1)], angles=np.linspace(10, 130, 60_000))
    rows = "".join(row(n, A=x, B=y) for n, (x, y) in enumerate(zip(angles, counts, strict=True), 1))
    for route, request in (
        ("xrd", {"json": {"two_theta": angles.tolist(), "intensity": counts.tolist()}}),
        ("xrd/file", {"files": {"file": ("a.xy", columns(angles, counts, "{} {}"))}}),
        ("xrd/file", {"files": {"file": ("a.xlsx", workbook(rows, "A1:XFD1048576"))}}),
    ):
        reply = server.client.post(f"/v1/search/{route}", **request)
        assert reply.json()["phases"][0]["id"] == "mp-1"


@pytest.mark.parametrize(
    ("vacancies", "formula", "group"), [(0, "TiN", 225), (1, "Ti500N499", 221)]
)
def test_a_cif_of_1000_atoms_is_within_the_limits(server, vacancies, formula, group):
    supercell = rock_salt("Ti", "N", 4.24) * (5, 5, 5)
    supercell.remove_sites([999] * vacancies)
    reflections = "_shelx_hkl_file\n;\n" + "   1   1   1  100.00   10.00   1\n" * 400_000 + ";\n"
    files = {"file": ("a.cif", supercell.to(fmt="cif") + reflections)}
    query = server.client.post("/v1/search/structure", files=files).json()["query"]
    assert (query["formula"], query["spacegroup_number"]) == (formula, group)


@pytest.mark.parametrize(
    ("text", "formula"),
    [
        (cif("1 480 80", "Ga 0 0 0\nO 0 0 .1\n", "_space_group_name_H-M_alt 'C 1'"), "GaO"),
        (cif("4 1 3", "V 0 0 0\nO 0 0.985 0\n"), "VO"),
    ],
    ids=["oblique primitive axes", "sites that merge"],
)
def test_an_odd_cell_within_the_limits_is_searched(server, text, formula):
    reply = server.client.post("/v1/search/structure", files={"file": ("a.cif", text)})
    assert reply.json()["query"]["formula"] == formula


def test_a_batch_of_500_scans_is_within_the_limits(server):
    coarse = columns(*simulate([(RUTILE, 1)], angles=np.arange(20, 70, 0.1)))
    scan = f"# {'a long header ' * 5000}\n{coarse}"
    files = [("file", (f"{n}.xy", scan)) for n in range(500)]
    assert 500 * len(scan) > 32 * MIB
    reply = server.client.post("/v1/search/xrd/batch?mode=embedding", files=files)
    assert [item["status"] for item in reply.json()["items"]] == [200] * 500


def test_a_wavelength_below_60000_points_is_found(server):
    points = columns(np.linspace(10, 90, 60_000), np.arange(60_000) % 7, "{:.5f} {}")
    tags = "_pd_proc_2theta_corrected\n_pd_proc_intensity_net"
    text = f"data_x\nloop_\n{tags}\n{points}_diffrn_radiation_wavelength 0.8\n"
    reply = server.client.post(
        "/v1/search/xrd/file?mode=embedding", files={"file": ("a.cif", text)}
    )
    assert reply.json()["query"]["wavelength"] == 0.8


def test_a_file_of_many_repeated_scans_is_within_the_limits(server):
    files = {"file": ("a.xrdml", xrdml([10] * 500, points=3000))}
    reply = server.client.post("/v1/embed/xrd/file", files=files)
    assert "holds 500 scans" in reply.text
