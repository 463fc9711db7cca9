from pathlib import Path

from nifiapi_shim import Runner

HERE = Path(__file__).parent


def test_clips_inherit_their_video_s_columns_as_they_were_written():
    runner = Runner("TableUDF", {"Script File": HERE / "media.py", "Function": "extract_clips"})
    runner.enqueue(HERE / "samples/videos.csv")
    (clips,) = runner.run()["success"]
    assert clips.attributes["record.count"] == "4"
    assert clips.text.splitlines()[3] == '0,2,1,007,"Otters, at play",255,25.5,2024-03-01,20,25.5'
