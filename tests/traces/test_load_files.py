"""Load curves as other tools export them."""

import pytest

from waylab.models import InputError
from waylab.traces.workloads.load_file import read_loads

MINUTE = 60 * 10**9


@pytest.mark.parametrize(
    "text",
    [
        "time,load (%)\n0,5\n60,8\n",
        "Time [ms];Load %\n0;5,0\n60000;8,0\n",
        "minute\tutilization\n0\t0.05\n1\t0.08\n",
        "timestamp,rate\n2025-03-11 09:00:00,50.0\n2025-03-11 09:01:00,80.0\n",
        "Time,QPS\n2025-03-11T09:00:00Z,50\n2025-03-11T10:01:00+01:00,80\n",
        "Timestamp,User Count,Requests/s\n1741683600,7,50\n1741683660,9,80\n",
        "timeStamp,req/s\n1741683600000,50\n1741683660000,80\n",
        "Date;Time;RPS\n11.03.2025;09:00;50\n11.03.2025;09:01;80\n",
        "time,requests\n03/11/2025 9:00 AM,3000\n03/11/2025 9:01 AM,4800\n",
        "time,rpm\n23:59:30,3000\n00:00:30,4800\n",
        "0 0.05\n60 0.08\n",
        "time;rate\n11.03.25 23:59;50\n12.03.25 00:00;80\n",
        "time,rate\n25/03/11 23:59,50\n25/03/12 00:00,80\n",
        "time,rate\n25/03/11 23:59,50\n26/03/11 00:00,80\n",
        "time,rate\n20250311095930,50\n20250311100030,80\n",
        "time,rate\n01:59:00 GMT+0100,50\n03:00:00 GMT+0200,80\n",
        "time,rate\n01:59:00 CET,50\n02:00:00 CET,80\n",
        "time,rate\n00:30.0,50\n01:30.0,80\n",
        "time,rate\nFeb 28 23:59:00,50\nMar 1 00:00:00,80\n",
        "time,rate\nFeb 28 23:59:00,50\nFeb 29 00:00:00,80\n",
        "Date;Time;RPS\n11.03.25;23:59;50\n12.03.25;00:00;80\n",
        "time,rate\n28th Feb 23:59,50\n29th Feb 00:00,80\n",
        "time,rate\nSun 23:59,50\nMon 00:00,80\n",
        "time,rate\n45727,50\n45787,80\n",
    ],
)
def test_each_gives_the_same_curve(write, text):
    curve = read_loads(write("load.csv", text), peak_per_second=1000)
    assert curve.starts_ns == (0, MINUTE) and curve.loads == pytest.approx((0.05, 0.08))


def test_one_number_decides_the_decimal_mark_for_the_file(write):
    assert read_loads(write("a.csv", "time;rate\n0;1.200\n1;0,5\n"), 1000).loads == (1.2, 0.0005)
    assert read_loads(write("b.csv", "time;load\n0;1.200\n1;0.5\n"), 1000).loads == (1.2, 0.5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("time,rate\n01/02/2025,5\n02/02/2025,6\n", "day and month could be swapped"),
        ("time,rate\n45727.375,5\n45727.3756944,6\n", "a spreadsheet's number for a date"),
        ("date,rate\n45727,5\n45728,6\n", "a spreadsheet's number for a date"),
        ("time,rate\n01:59:00 CET,5\n03:00:00 CEST,6\n", "a.csv:3: .* its time zone changes"),
        ("time,rate\n00:59:00 GMT,5\n02:00:00 BST,6\n", "its time zone changes"),
        ("time,rate\n10.10.10,5\n10.10.20,6\n", "a.csv:2: time = '10.10.10'"),
        ("time,value\n0,5\n", "`load` for a share of the service's rate, or `rate`"),
        ("time;load\n0;0,5\n1;0.25\n", "a.csv:3: load = '0.25': other numbers have ','"),
        ("time,rate\nsoon,5\n", "a.csv:2: time = 'soon': expected seconds"),
        ("time,load\n# \xb5s\n0,1\n".encode("latin-1"), "it is not UTF-8 text"),
    ],
)
def test_what_is_in_doubt_is_refused(write, content, message):
    with pytest.raises(InputError, match=message):
        read_loads(write("a.csv", content), 1000)
