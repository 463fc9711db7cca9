import os
import tempfile

from nifi_udf.workers.worker import _board


def test_the_board_has_no_hole_for_a_full_disk_to_refuse():
    with tempfile.TemporaryFile() as file, _board(file, 1_000) as board:
        assert os.fstat(file.fileno()).st_blocks * 512 >= board.nbytes == 8_000
