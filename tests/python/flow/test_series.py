"""Time series: their units, dates, depths and missing values, in files and in Python."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
import shardwork as sw
from shardwork.flow.case_file import load_case
from shardwork.formats.series import SeriesKeys, read_series

FOOT = 0.3048
NOON = datetime(2024, 5, 1, 12)


@pytest.fixture
def read(tmp_path):
    def read(text, quantity="rate", **keys):
        (tmp_path / "series.csv").write_text(text)
        return read_series(tmp_path / "series.csv", quantity, SeriesKeys(**keys))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "0,1.5\n1800,4\n3600,0\n",
        "\ufeffStorm of May\r\n\r\nTime (min);Rain (mm/h)\r\n0;1,5\r\n30;4\r\n60;0\r\n",
        '"hours"\t"rain"\n0\t1.5\n0.5\t4\n1\t0\n\n',
        "time [h]  rain [mm/h]\n0  1.5\n0.5  4 \n1  0\n",
        "minutes elapsed,rain (mm/min)\n0,0.025\n30,0.06666666666666667\n60,0\n",
        ",time_s,rain\n0,0,1.5\n1,1800,4\n2,3600,0\n",
        "time(min)   rain rate(mm/h)\n0\t1.5\n30\t4\n60\t0\n",
        "rain,time (min)\n1.5,0\n4,30\n0,60\n",
        "time (min),rain,note\n0,1.5,\n30,4,\n60,0,dry\n",
        "elapsed time (min) rain rate (mm/h)\n0 1.5\n30 4\n60 0\n",
        "time,rain\nh,mm/day\n0,36\n0.5,96\n1,0\n",
        "time_h,rain_mm/day\n0,36\n0.5,96\n1,0\n",
        "0,1\n0.0,1.5\n1800.0,4.0\n3600.0,0.0\n",
    ],
)
def test_series_as_people_save_them(tmp_path, text):
    (tmp_path / "rain.csv").write_bytes(text.encode())
    assert read_series(tmp_path / "rain.csv") == ([0, 1800, 3600], [1.5, 4, 0])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,1\n5,2\n5,3\n", "line 3: .*5 follows 5"),
        ("time in minutes rain\n0 1\n5 2\n", "names a unit of time"),
        ("t,rain (kg m-2 s-1)\n0,1\n5,2\n", "cannot convert"),
        ("202401010000,1\n202401010100,2\n", "not dates"),
        ("0,1,2\n5,2,3\n", "choose the values"),
        ("01/05/2024,1\n02/05/2024,2\n", "line 1: the date '01/05/2024' .*date_format"),
        ("10:00,1\n10:30,2\n", "date_format"),
        ("2024-05-01T00:00Z,1\n2024-05-02T00:00,2\n", "line 2: some dates have a time zone"),
        ("2024-05-02,1\n2024-05-01,2\n", "line 2: times must ascend"),
        ("t,rain_mm\n0,1\n", "need two rows"),
        ("t,rain_mm\n0,0\n1,2\n2,5\n3,6\n", "may be running totals"),
        ("t,cumulative rain (mm)\n0,0\n1,2\n", "may be running totals"),
        ("time rain in inches\n0 1\n5 2\n", "names a unit of rate"),
        ("0,1\n1,\n2,3\n", "line 2"),
    ],
)
def test_bad_series(tmp_path, text, cause):
    (tmp_path / "rain.csv").write_text(text)
    with pytest.raises(sw.InputError, match=cause):
        read_series(tmp_path / "rain.csv")


@pytest.mark.parametrize(
    ("quantity", "headings", "factor"),
    [
        ("rate", ["rain", "M", "rain in mm/h", "rain (mm h-1)", "rain_mmhr", "rain in Oslo", "min rain"], 1),
        ("rate", ["rain_mm_per_day", "Precip [mm/d]", "rain_mm_24h"], 1 / 24),
        ("rate", ["rain_in_hr", "intensity (inches per hour)"], 25.4),
        ("rate", ["rain_mm_5min", "rain (mm/5 min)"], 12),
        ("level", ["h", "level_m_ahd", "level (mAOD)", "stage (m above datum)", "level 10 min"], 1),
        ("level", ["stage_ft", "stage (ft NAVD88)", "stageFeet", "stage_ft (gauge 2)"], FOOT),
        ("level", ["level in cm"], 0.01),
        ("discharge", ["Q", "L", "flow_in", "flow_m3s", "Q (m³/s)", "flow (m^3 s-1)", "flow_cumecs"], 1),
        ("discharge", ["flow_l_s", "Q [L/s]", "flow_lps"], 0.001),
        ("discharge", ["flow_cfs", "flowCFS", "Q (ft3/s)"], FOOT**3),
        ("discharge", ["flow_m3_per_h"], 1 / 3600),
    ],
)
def test_units_in_headings(read, quantity, headings, factor):
    for heading in headings:
        assert read(f"t,{heading}\n0,3\n9,3\n", quantity)[1] == pytest.approx([3 * factor] * 2), heading


@pytest.mark.parametrize(
    ("quantity", "header", "key"),
    [
        ("rate", "time_of_day_s,rain", "time_unit"),
        ("rate", "time (weeks),rain", "time_unit"),
        ("rate", "time_years,rain", "time_unit"),
        ("rate", "t,rain (0.1 mm)", "unit"),
        ("level", "t,level_in", "unit"),
        ("discharge", "t,flow_mgd", "unit"),
        ("discharge", "t,volume_m3", "unit"),
        ("discharge", "t,Q (1000 cfs)", "unit"),
    ],
)
def test_an_unclear_unit_is_refused_with_the_key_that_settles_it(read, quantity, header, key):
    text = f"{header}\n0,3\n9,3\n"
    with pytest.raises(sw.InputError, match=rf"cannot convert the unit .*, {key} = "):
        read(text, quantity)
    unit = "s" if key == "time_unit" else {"rate": "mm/h", "level": "m", "discharge": "m3/s"}[quantity]
    assert read(text, quantity, **{key: unit}) == ([0, 9], [3, 3])


@pytest.mark.parametrize(
    ("text", "keys", "times", "rates"),
    [
        ("time_min,rainfall_mm\n0,2\n5,6\n10,1\n", {}, [0, 5, 10, 15], [24, 72, 12, 0]),
        ("minutes,rainfall (mm)\n5,2\n10,6\n20,1\n", {}, [0, 5, 10, 20, 30], [0, 24, 36, 6, 0]),
        ("minutes,rain (mm)\n5,2\n10,6\n20,1\n", {"depths": "before"}, [0, 5, 10, 20], [24, 72, 6, 0]),
        ("minutes,rain (mm)\n0,4\n5,6\n15,12\n", {"depths": "cumulative"}, [0, 5, 15], [24, 36, 0]),
        ("minutes,rain\n0,1\n30,0\n", {"unit": "in"}, [0, 30, 60], [50.8, 0, 0]),
    ],
)
def test_rain_as_depths(read, text, keys, times, rates):
    assert read(text, **keys) == ([60 * time for time in times], pytest.approx(rates))


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("time,level (cm)\n2024-05-01T12:00:00,100\n2024-05-01T12:30:00,200\n", {}),
        ("Quay\n\nDate;Level\n2024/05/01 12:00;1,0\n2024/05/01 12:30;2,0\n", {}),
        ("station,date,time,level\nquay,2024-05-01,12:00,1\nquay,2024-05-01,12:30,2\n", {}),
        ("time level (cm)\n2024-05-01 12:00 100\n2024-05-01 12:30 200\n", {}),
        (",level\n2024-05-01 12:00:00,1\n2024-05-01 12:30:00,2\n", {}),
        ("01.05.2024\t12:00\t1\n01.05.2024\t12:30\t2\n", {"date_format": "%d.%m.%Y %H:%M"}),
        ("202405011200,1\n202405011230,2\n", {"date_format": "%Y%m%d%H%M"}),
    ],
)
def test_dates_as_people_save_them(read, text, keys):
    assert read(text, "level", **keys) == ([NOON, NOON + timedelta(minutes=30)], [1, 2])


@pytest.mark.parametrize("mark", ["-999", "-99.9", "-9999.0", "9999", "999.9", "-32768", "1e+20"])
def test_a_mark_for_a_missing_value(read, mark):
    text = f"t,level\n0,0.5\n10,{mark}\n20,0.7\n"
    with pytest.raises(sw.InputError, match=r"line 3: \S+ seems to mark a missing value"):
        read(text, "level")
    assert read(text, "level", missing=[float(mark)]) == ([0, 20], [0.5, 0.7])
    assert read(text, "level", missing=[])[1][1] == float(mark)


def test_a_value_like_a_mark_among_its_equals_is_a_value(read):
    assert read("0,-98.5\n10,-99\n20,-98\n", "level")[1] == [-98.5, -99, -98]
    assert read("0,4000\n10,9999\n20,8000\n", "discharge")[1] == [4000, 9999, 8000]


def poured(until=7200, **forcing):
    flood = sw.Simulation("shallow-water", bed=np.zeros((1, 1)), cell_size=100, **forcing)
    flood.advance(until)
    return flood.ledger()["in"]


@pytest.mark.parametrize(
    "times",
    [
        np.array(["2024-05-01T12:00", "2024-05-01T12:30"], "M8[ns]"),
        np.array([0, 30], "m8[m]"),
        pd.date_range(NOON, periods=2, freq="30min", tz="Europe/Oslo"),
        pd.Series(pd.to_timedelta([0, 30], unit="min")),
        [NOON, NOON + timedelta(minutes=30)],
        [NOON.replace(tzinfo=UTC), NOON.replace(hour=14, minute=30, tzinfo=timezone(timedelta(hours=2)))],
    ],
)
def test_dates_and_durations_in_python(times):
    assert poured(rain=(times, [10, 0])) == pytest.approx(50)


def test_series_share_the_earliest_date_as_their_start(tmp_path):
    rain = [NOON + timedelta(hours=1), NOON + timedelta(hours=3)], [10, 0]
    inflow = {"x": 50, "y": 50, "discharge": ([NOON, NOON + timedelta(hours=9)], [0, 0])}
    assert poured(rain=rain, inflows=[inflow]) == pytest.approx(100)
    assert poured(rain=rain) == pytest.approx(200)
    assert poured(NOON + timedelta(hours=1.5), rain=rain, start="2024-05-01T12:00") == pytest.approx(50)

    sw.Simulation("shallow-water", bed=np.zeros((1, 1)), rain=rain).save(tmp_path / "run.checkpoint")
    assert sw.Simulation.resume(tmp_path / "run.checkpoint").start == rain[0][0]
    with pytest.raises(sw.InputError, match="only one has a time zone"):
        poured(rain=rain, start=NOON.replace(tzinfo=UTC))
    with pytest.raises(sw.InputError, match="needs a `start`"):
        poured(NOON, rain=10)
    with pytest.raises(sw.InputError, match="NaT"):
        poured(rain=(np.array(["2024-05-01", "NaT"], "M8[s]"), [1, 0]))


def test_a_case_file_gives_the_keys_and_the_start(tmp_path):
    (tmp_path / "rain.csv").write_text("when,rain\n1/5/2024 13:00,2\n1/5/2024 14:00,-1\n1/5/2024 15:00,3\n")
    keys = 'file = "rain.csv", unit = "mm", date_format = "%d/%m/%Y %H:%M", missing = -1, depths = "After"'
    grid = "[grid]\ncells = [1, 1]\ncell_size = 100"
    text = f'equation = "shallow-water"\nstart = 2024-05-01T12:00:00\n{grid}\n[rain]\nrate = {{ {keys} }}'
    (tmp_path / "case.toml").write_text(text)
    case = load_case(str(tmp_path / "case.toml"), None, None)
    flood = sw.Simulation(case.equation, **case.arguments)
    for hours, volume in (1, 0), (3, 20), (9, 50):
        flood.advance(3600 * hours)
        assert flood.ledger()["in"] == pytest.approx(volume)


def test_a_misspelt_column_is_named_beside_those_that_exist(read):
    with pytest.raises(sw.InputError, match="called 'shrt', among: time, short, long"):
        read("time,short,long\n0,1,2\n5,2,3\n", column="shrt")
