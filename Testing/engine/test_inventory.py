import csv
import shutil

import numpy as np
import pytest
from pydicom import uid

from dicom_writer import enhanced, rtstruct, slices, write
from helpers import array, command
from lungstrata import ctc
from lungstrata.errors import InputError
from lungstrata.features.requests import read_requests
from lungstrata.ggn.cohort import read_nodules
from lungstrata.inventory import Settings, take_inventory, walk
from lungstrata.io.cohort import read_cohort
from lungstrata.io.images import content_digest, read_scan
from lungstrata.io.segments import read_one_segment

STORED = np.random.default_rng(0).integers(0, 2000, (12, 8, 8), np.uint16)
HEIGHTS = 20.0 * np.arange(12)
SQUARES = [[(2, 3, z), (5.3, 3, z), (5.3, 5.2, z), (2, 5.2, z)] for z in (40, 60)]  # around 4 × 3 centres
PET = {"Modality": "PT", "SOPClassUID": uid.PositronEmissionTomographyImageStorage, "Units": "GML"}


def series(number, heights=HEIGHTS, **tags):
    """Its voxels tell its number."""
    return slices(STORED + number, heights, SeriesNumber=number, **tags)


def number_of(path):
    (number,) = np.unique(array(read_scan(path).image) + 1024 - STORED)
    return number


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def inventory_of(tmp_path, *all_series, **settings):
    for index, images in enumerate(all_series):
        write(images, tmp_path / "tree", prefix=f"{index}.")
    return take_inventory(tmp_path / "tree", tmp_path / "out", Settings(**settings), jobs=1)


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """The result folder for three patients' files, which are dealt out over folders that bear a name."""
    root = tmp_path_factory.mktemp("export")
    early = {"StudyInstanceUID": "1.9", "StudyDate": "20190301"}
    late = {"StudyInstanceUID": "1.1", "StudyDate": "20190331", "FrameOfReferenceUID": "1.5"}
    outlined, later = series(2, SeriesDescription="Thorax hidden 03.02.1941", **early), series(20, **late)
    contents = [
        series(1, [0, 1], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"], **early),
        outlined,
        series(3, SeriesDescription="Thorax", **early),
        series(4, positions=[(0, y, 0) for y in range(12)], ImageOrientationPatient=[1, 0, 0, 0, 0, -1], **early),
        series(5, ImageType=["DERIVED", "SECONDARY", "MIP"], **early),
        series(6, CorrectedImage=["DECY"], **PET, **early),
        series(7, CorrectedImage=["DECY", "ATTN"], **PET, **early),
        series(8, SeriesDescription="Head", **early),
        series(9, ImageType=["DERIVED", "SECONDARY", "REFORMATTED"], **early),
        series(99, [0], SeriesDescription="Dose Report", ImageOrientationPatient=None, **early),
        [rtstruct(outlined, SQUARES, "GTV Name", SeriesNumber=100)],
        later,
        [rtstruct(later, SQUARES, SeriesNumber=101)],
        series(30, np.delete(20.0 * np.arange(13), 4), PatientID="gap"),
        [enhanced(series(40, PatientID="=1+1/../x"))],
    ]
    for index, images in enumerate(contents):
        write(images, root / "tree/Hidden Name/a", root / "tree/Hidden Name/b/c", prefix=f"{index}.")
    (root / "tree/notes.txt").write_text("exported on Monday")
    (root / "tree/more.zip").touch()
    done = command("inventory", root / "tree", "-o", root / "out")
    assert "Chose 6 of 15 series: 3 visit(s) of 2 patient(s)." in done.stdout, done.stderr
    return root / "out"


def test_every_series_is_listed_with_its_reason(export):
    listed = {row["series_number"]: (row["chosen_as"], row["reason"]) for row in rows(export / "series.csv")}
    assert "some are missing" in listed.pop("30")[1]
    assert listed == {
        "1": ("", "a scout"),
        "2": ("ct", "the best of 2: against the next, it has contours"),
        "3": ("", "series 2 has contours"),
        "4": ("", "not axial"),
        "5": ("", "a projection"),
        "6": ("", "PET without attenuation correction"),
        "7": ("pet", "the only one"),
        "8": ("", "labelled as another part of the body; --any-region takes it"),
        "9": ("", "a reformat"),
        "99": ("", "a dose report"),
        "100": ("mask", "drawn on series 2; the only one"),
        "20": ("ct", "the only one"),
        "101": ("mask", "drawn on series 20; the only one"),
        "": ("ct", "the only one"),
    }
    ((name, reason),) = (row.values() for row in rows(export / "excluded.csv"))
    assert name == "gap"
    assert "some are missing" in reason
    assert [row["file"] for row in rows(export / "unreadable.csv")] == ["more.zip"]


def test_the_studies_read_the_tables_as_they_stand(export):
    cohort = read_cohort(export / "cohort.csv")
    assert {case.id: number_of(case.files["ct"]) for case in cohort.cases} == {"007": 2, "007_t2": 20, "=1+1/../x": 40}
    assert cohort.clinical.loc["007_t2"].to_dict() == {"patient": "007"}
    assert {row["id"]: row["day"] for row in rows(export / "series.csv") if row["chosen_as"] == "ct"}["007_t2"] == "30"
    first = cohort.cases[0].files
    assert array(read_one_segment(first["mask"], read_scan(first["ct"]), None)[1]).sum() == 2 * 4 * 3
    assert [number_of(each.image) for each in read_requests(export / "cohort.csv", {}, "ctc-pet")[0]] == [7]
    paired = read_requests(export / "timepoints.csv", {}, "ctc-ct")[0]
    assert {each.labels["timepoint"]: number_of(each.image) for each in paired} == {"pre": 2, "post": 20}
    assert [case.id for case in read_nodules(export / "cohort.csv", {}, [])[0]] == ["007", "007_t2"]
    row = rows(export / "pre_post.csv")[0]
    assert [number_of(export / row[name]) for name in ("ct_pre", "pet_pre", "ct_post")] == [2, 7, 20]


def test_no_name_or_date_reaches_a_table(export):
    for table in export.glob("*.csv"):
        text = table.read_text().casefold()
        assert not [word for word in ("hidden", " name", "1941", "20190", "1.2.826") if word in text], table
    assert "Thorax * *" in (export / "series.csv").read_text()


def test_a_series_file_is_fingerprinted_by_its_own_files_alone(tmp_path):
    own = write(series(1), tmp_path / "a/tree", tmp_path / "a/tree/b")
    write(series(2, PatientID="other"), tmp_path / "a/tree", prefix="other")
    name = take_inventory(tmp_path / "a/tree", tmp_path / "a/out").cohort[0]["ct"]
    before = content_digest(tmp_path / "a/out" / name)
    write(series(3, PatientID="third"), tmp_path / "a/tree", prefix="other")
    assert take_inventory(tmp_path / "a/tree", tmp_path / "a/out").cohort[0]["ct"] == name
    own[0].write_bytes(own[0].read_bytes()[:-2] + b"\1\1")
    changed = content_digest(tmp_path / "a/out" / name)
    assert changed != before

    listing = (tmp_path / "a").rename(tmp_path / "moved") / "out" / name
    write(series(4, PatientID="fourth"), tmp_path / "moved/tree", prefix="other")
    assert content_digest(listing) == changed
    write(series(5), tmp_path / "moved/tree", tmp_path / "moved/tree/b")
    with pytest.raises(InputError, match="now hold another series"):
        read_scan(listing)
    shutil.rmtree(tmp_path / "moved/tree/b")
    with pytest.raises(InputError, match="6 of its 12 files are gone"):
        content_digest(listing)


THIN = {"heights": np.arange(12.0), "SliceThickness": 1}


@pytest.mark.parametrize(
    ("worse", "better", "ground"),
    [
        (THIN, {}, "is long enough for the lungs"),
        ({}, {"BodyPartExamined": "CHEST"}, "is labelled as the chest"),
        ({"SeriesDescription": "Thorax_EXP"}, {"SeriesDescription": "Thorax_INSP"}, "is not expiratory"),
        ({"PatientPosition": "HFP"}, {"PatientPosition": "FFS"}, "is not prone"),
        ({"ImageType": ["DERIVED", "PRIMARY", "AXIAL"]}, {}, "is original"),
        ({"LossyImageCompression": "01"}, {}, "is free of lossy compression"),
        ({"ContrastBolusAgent": "Iohexol"}, {}, "has no contrast"),
        (THIN | {"SliceThickness": 5}, THIN | {"ConvolutionKernel": "B70f"}, "has thinner slices"),
        (THIN | {"ConvolutionKernel": "B70f"}, THIN | {"ConvolutionKernel": "B31f"}, "has a softer kernel"),
        ({"ConvolutionKernel": "LUNG"}, {"ConvolutionKernel": "STANDARD"}, "has a softer kernel"),
        ({"BodyPartExamined": "CHEST"}, {"SeriesDescription": "My own"}, "matches --prefer"),
    ],
)
def test_the_rule(worse, better, ground, tmp_path):
    found = inventory_of(tmp_path, series(1, **worse), series(2, **better), prefer="OWN")
    assert [row["chosen_as"] for row in found.series] == ["", "ct"]
    assert found.series[0]["reason"] == f"series 2 {ground}"


@pytest.mark.parametrize(
    ("tags", "taken"),
    [
        ({"BodyPartExamined": "ABDOMEN"}, False),
        ({"BodyPartExamined": "ABDOMEN", "StudyDescription": "CT CHEST/ABD/PELVIS"}, True),
        ({"BodyPartExamined": "HEAD", "heights": 70.0 * np.arange(12)}, True),
        ({"SeriesDescription": "Abdomen 5.0", "StudyDescription": "CT CHEST/ABD/PELVIS"}, False),
        ({"BodyPartExamined": "EXTREMITY", "heights": 70.0 * np.arange(12)}, False),
    ],
)
def test_scans_of_other_parts_are_left_out(tags, taken, tmp_path):
    found = inventory_of(tmp_path, series(1, **tags))
    assert (len(found.cohort), len(found.excluded)) == (taken, not taken)


def test_a_pet_is_paired_only_with_the_ct_that_shares_its_space(tmp_path):
    apart = {"FrameOfReferenceUID": "1.7"}
    found = inventory_of(tmp_path, series(1, BodyPartExamined="CHEST", **apart), series(2), series(3, **PET))
    assert [row["chosen_as"] for row in found.series] == ["", "ct", "pet"]
    assert not found.excluded
    found = inventory_of(tmp_path / "b", series(1, **apart), series(3, **PET))
    assert [row["chosen_as"] for row in found.series] == ["ct", ""]
    assert "no usable PET: its frame of reference" in found.excluded[0][1]


def test_phases_are_split_and_the_newest_contours_find_theirs(tmp_path):
    phases = [
        slices(STORED + n, HEIGHTS, SeriesInstanceUID="1.8", SeriesNumber=1, TemporalPositionIdentifier=n)
        for n in (1, 2, 3)
    ]
    contours = [[rtstruct(phases[1], SQUARES, day, StructureSetDate=f"2020010{day}")] for day in "132"]
    for (each,) in contours:  # an editor may keep the UIDs
        each.SOPInstanceUID = each.SeriesInstanceUID = each.StudyInstanceUID = "1.6"
    found = inventory_of(tmp_path, *phases, *contours, contours[1])
    (row,) = found.cohort
    assert len(found.series) == 6
    assert number_of(tmp_path / "out" / row["ct"]) == 2
    assert read_one_segment(tmp_path / "out" / row["mask"], read_scan(tmp_path / "out" / row["ct"]), None)[0] == "3"


def test_people_who_share_an_id_do_not_become_time_points(tmp_path):
    write(series(1, PatientID="ANON"), tmp_path / "tree/one")
    write(series(2, PatientID="anon", PatientBirthDate="19500101", StudyInstanceUID="1.7"), tmp_path / "tree/two")
    found = inventory_of(tmp_path)
    assert not found.cohort
    assert "--id folder" in found.excluded[0][1]
    assert [row["id"] for row in inventory_of(tmp_path, id="folder").cohort] == ["one", "two"]


def test_visits_without_dates_are_not_called_pre_and_post(tmp_path):
    found = inventory_of(tmp_path, series(1, StudyDate="20200101"), series(2, StudyInstanceUID="1.7"))
    assert len(found.cohort) == 2
    assert "dates are missing" in found.excluded[0][1]
    assert not rows(tmp_path / "out/pre_post.csv")


def test_a_follow_up_does_not_take_the_place_of_a_baseline_that_lacks_a_slice(tmp_path):
    baseline = series(1, StudyDate="20200101")
    found = inventory_of(tmp_path, baseline[:5] + baseline[6:], series(2, StudyInstanceUID="1.7", StudyDate="20200201"))
    assert len(found.cohort) == 1
    assert "the examination of day -31 has no usable CT" in found.excluded[0][1]
    assert not rows(tmp_path / "out/pre_post.csv")


def test_studies_of_one_day_are_one_visit(tmp_path):
    studies = [
        series(number, StudyInstanceUID=f"1.{number}", StudyDate=day, **tags)
        for number, (day, tags) in enumerate([("20200102", {}), ("20200102", PET), ("20200102", {}), ("20191231", {})])
    ]
    found = inventory_of(tmp_path, *studies, dates=True)
    visits = [(row["id"], row["date"], bool(row["pet"])) for row in rows(tmp_path / "out/cohort.csv")]
    assert visits == [("007", "2019-12-31", False), ("007_t2", "2020-01-02", True)]
    assert "another study of the same date" in found.series[1]["note"]


def test_a_damaged_file_costs_one_series(tmp_path):
    cut = write(series(1, PatientID="cut"), tmp_path / "tree/a")[-1]
    cut.write_bytes(cut.read_bytes()[:-1])
    write(series(2, PatientID="emptied"), tmp_path / "tree/b")[-1].write_bytes(b"")
    found = inventory_of(tmp_path, series(3))
    assert [row["id"] for row in found.cohort] == ["007", "emptied"]
    assert "ends early" in dict(found.excluded)["cut"]
    assert ["first or last slice" in row["note"] for row in found.series] == [False, False, True]
    assert len(found.unreadable) == 2


def test_text_is_read_in_its_own_character_set(tmp_path):
    tags = {"SpecificCharacterSet": "ISO_IR 192", "PatientID": "Å1", "PatientName": "Müller^李明"}
    (row,) = inventory_of(tmp_path, series(1, SeriesDescription="胸部李明 MÜLLER", **tags)).series
    assert (row["id"], row["description"]) == ("Å1", "胸部* *")


def test_jobs_change_nothing(export, tmp_path, monkeypatch):
    monkeypatch.setattr(walk, "_BATCH_FILES", 50)
    take_inventory(export.parent / "tree", tmp_path, jobs=2)
    for table in export.glob("*.csv"):
        assert (tmp_path / table.name).read_bytes() == table.read_bytes()


def test_an_edited_cohort_is_kept_and_a_tree_without_dicom_is_refused(tmp_path):
    inventory_of(tmp_path, series(1))
    (tmp_path / "out/cohort.csv").write_text("id,ct\n")
    with pytest.raises(InputError, match="edited since"):
        inventory_of(tmp_path)
    with pytest.raises(InputError, match="no readable DICOM"):
        take_inventory(tmp_path / "out", tmp_path / "other")


@pytest.mark.filterwarnings("ignore::UserWarning:pydicom")
def test_a_real_pet_ct_goes_from_its_tree_to_blocks(data, tmp_path):
    found = take_inventory(data / "petct/STS_002", tmp_path / "found", Settings(any_region=True))
    (row,) = found.cohort
    for role, folder in {"ct": "CT/image", "pet": "PET/image", "mask": "CT/mask", "pet_mask": "PET/mask"}.items():
        assert content_digest(tmp_path / "found" / row[role]) == content_digest(data / "petct/STS_002" / folder)
    ctc.blocks(tmp_path / "found/pre_post.csv", tmp_path / "blocks", jobs=1)
    assert [row["image_unit"] for row in rows(tmp_path / "blocks/lesions.csv")] == ["HU", "SUVbw"]
