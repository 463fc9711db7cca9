import os
import tempfile

from nifi_udf.workers.pool import _start_times


def test_the_file_has_no_hole_for_a_full_disk_to_refuse():
    with tempfile.TemporaryFile() as file, _start_times(file, 1_000) as times:
        assert os.fstat(file.fileno()).st_blocks * 512 >= times.nbytes == 8_000
