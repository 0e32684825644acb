import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lungstrata.errors import InputError
from lungstrata.io import tables
from lungstrata.io.cohort import read_cohort
from lungstrata.io.csv_output import write_table
from lungstrata.io.paths import safe_name

CLEAN = "id,ct,time,event,sex,bmi\n007,s/a.nii,1.5,1,M,22.25\nNA,s/b.nii,1200,0,F,\n"
VARIANTS = {
    "semicolons": "id;ct;time;event;sex;bmi\n007;s/a.nii;1,5;1;M;22,25\nNA;s/b.nii;1.200,0;0;F;\n",
    "windows": "\ufeff" + CLEAN.replace("/", "\\").replace("\n", "\r\n"),
    "title": "My study,,\n\n" + CLEAN + ",,,,,\n\n",
    "tabs": CLEAN.replace(",", "\t"),
    "spelling": "ID, CT ,Time,EVENT,Sex,bmi\nNA,s/b.nii,1 200,No,female,n/a\n007, s/a.nii,1.50,yes,male,22.25\n",
}


def read(tmp_path, text, **options):
    (tmp_path / "cohort.csv").write_bytes(text.encode())
    return read_cohort(tmp_path / "cohort.csv", **options)


def assert_clean(cohort, tmp_path):
    assert [(case.id, case.files["ct"]) for case in cohort.cases] == [
        ("007", tmp_path / "s/a.nii"),
        ("NA", tmp_path / "s/b.nii"),
    ]
    assert cohort.clinical.fillna(-1).to_dict("list") == {
        "time": [1.5, 1200],
        "event": [1, 0],
        "sex": ["M", "F"],
        "bmi": [22.25, -1],
    }


@pytest.mark.parametrize("text", [CLEAN, *VARIANTS.values()], ids=["clean", *VARIANTS])
def test_a_table_as_people_save_it_reads_as_the_clean_one(text, tmp_path):
    assert_clean(read(tmp_path, text), tmp_path)


def test_excel_reads_as_the_clean_one(tmp_path):
    rows = [["007", "s/a.nii", 1.5, True, "M", 22.25], ["NA", "s/b.nii", 1200, False, "F", None]]
    with pd.ExcelWriter(tmp_path / "cohort.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="Notes")
        pd.DataFrame(rows, columns=CLEAN.split()[0].split(",")).to_excel(
            book, sheet_name="Data", index=False, startrow=2
        )
    assert_clean(read_cohort(tmp_path / "cohort.xlsx"), tmp_path)


def test_columns_are_mapped(tmp_path):
    text = CLEAN.replace("id,", "Patient ID,").replace("time", "Years")
    assert_clean(read(tmp_path, text, columns={"id": "patient id", "time": "Years"}), tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,file\na,b\n", "no row names the columns id, ct"),
        ("id,ct\n", "no cases"),
        ("id,ct\na,x\nA,y\n", "more than once: A, a"),
        ("id,ct\n,x\n", "row 2: the id is empty"),
        ("id,ct,CT\na,x,y\n", "appears twice"),
        ("id,ct,time\na,x,1,5\n", "row 2: more cells"),
        ("id;ct;time\na;x;1,234\n", "row 2, column 'time': '1,234' may have a decimal comma"),
        ("id;ct;time\na;x;1.234\nb;y;870\n", "'1.234' may have"),
        ("id,ct,time\na,x,3\nb,y,4 years\n", "row 3, column 'time': '4 years' is not a number"),
        ("id,ct,time\na,x,-3\n", "negative"),
        ("id,ct,event\na,x,1\nb,y,2\n", "row 3, column 'event': '2' is not 1 or 0"),
        ("id,ct,age\n" + "".join(f"{n},x,{n}\n" for n in range(50, 60)) + "z,x,6O\n", "'6O' is not a number"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_minus_is_a_result_beside_plus_and_sex_codes_are_categories(tmp_path):
    clinical = read(tmp_path, "id,ct,egfr,bmi,sex\na,x,+,-,1\nb,y,-,20,2\n").clinical
    assert clinical.fillna(0).to_dict("list") == {"egfr": ["+", "-"], "bmi": [0, 20], "sex": ["1", "2"]}


def test_a_table_over_the_row_limit_is_refused(tmp_path):
    (tmp_path / "long.csv").write_text("id\n" + "1\n" * (tables.MAX_ROWS + 100))
    with pytest.raises(InputError, match="over 2,000,000 rows"):
        tables.read_table(tmp_path / "long.csv", ["id"])


def test_a_very_wide_table_is_read_from_a_compressed_file(tmp_path):
    table = pd.DataFrame([["007"] * 4000], columns=["id", *(f"{'feature' * 6}{n}" for n in range(3999))])
    table.to_csv(tmp_path / "wide.csv.gz", index=False, encoding="utf-8-sig")
    pd.testing.assert_frame_equal(
        tables.read_table(tmp_path / "wide.csv.gz", ["id"])[0], table.set_axis([2]), check_dtype=False
    )


def test_dates_stay_text(tmp_path):
    assert read(tmp_path, "id;ct;day\na;x;04.03.2021\n").clinical["day"]["a"] == "04.03.2021"


def test_a_folder_is_a_cohort(tmp_path):
    for name in ("a.nii.gz", "notes.txt", "b/ct.nrrd", "b/lungs.nrrd", "c/series/1", "old/.lungstrata/lock"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = {case.id: case.files["ct"].relative_to(tmp_path).as_posix() for case in read_cohort(tmp_path).cases}
    assert found == {"a": "a.nii.gz", "b": "b/ct.nrrd", "c": "c"}


def test_text_stays_text_in_spreadsheets_and_paths(tmp_path):
    write_table(pd.DataFrame({"=a": ["=1+1", "007"], "b": [-1.5, np.nan]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "'=a,b\n'=1+1,-1.5\n007,\n"
    names = [safe_name(text) for text in ("../x", "..", "a/b", "a\\b", "CON", "x.", "é" * 300, "a_b")]
    assert len(set(names)) == len(names)
    assert all(name.replace("_", "").isalnum() and name.isascii() and len(name) < 61 for name in names)
    assert safe_name("LIDC-IDRI-0001") == "LIDC-IDRI-0001"


@given(
    st.dictionaries(
        st.from_regex(r"[0-9a-zé<=]([0-9a-zé,;\"/ .]{0,6}[0-9a-z])?", fullmatch=True),
        st.integers(-(10**7), 10**7),
        min_size=1,
    ),
    st.sampled_from([(",", "."), ("\t", "."), (";", ","), (",", ",")]),
    st.sampled_from([str.lower, str.upper]),
    st.sampled_from([[], [["A title"], []]]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_any_way_of_saving_gives_the_same_ids_and_numbers(
    tmp_path_factory, hundredths, marks, case, title, quoting, encoding
):
    path, (separator, decimal) = tmp_path_factory.mktemp("saved") / "cohort.csv", marks
    rows = [[name, "a.nii", f"{value / 100:.2f}".replace(".", decimal)] for name, value in hundredths.items()]
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator, quoting=quoting).writerows(
            [*title, map(case, ("id", "ct", "x")), *rows, []]
        )
    read = read_cohort(path).clinical.iloc[:, 0]
    assert read.to_dict() == pytest.approx({name: value / 100 for name, value in hundredths.items()})
