import signal
import subprocess
import sys
import time

import pytest

from tests.support import random_prices


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_one_interrupt_ends_a_long_fit_and_keeps_the_finished_refits(tmp_path):
    random_prices().to_csv(tmp_path / "prices.csv")
    (tmp_path / "study.toml").write_text(
        '[strategies.short]\nsettings = {type = "EqualWeight"}\n'
        '[strategies.long]\nsettings = {type = "MLP", n_steps = 10000000, batch_size = 2000}\n'
    )
    # A test runner in the background ignores SIGINT, and its children would inherit that.
    script = "import signal, jaxkelly.__main__ as m; signal.signal(signal.SIGINT, signal.default_int_handler); m.main()"
    command = [sys.executable, "-c", script, "study", "prices.csv", "--config", "study.toml"]
    process = subprocess.Popen(
        [*command, "--start", "2016-03-01", "--out", "out"],
        cwd=tmp_path,
    )
    try:
        deadline = time.monotonic() + 120
        while not list(tmp_path.glob("out/.refits/*/*.jk")) and process.poll() is None:
            assert time.monotonic() < deadline
            time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=20) == 130
    finally:
        process.kill()
        process.wait()
    assert list(tmp_path.glob("out/.refits/*/*.jk"))
