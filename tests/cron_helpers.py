"""The shipped crontab in one process, under a clock that is moved by hand, against a small Sun that flickers."""

import os
import re
import shlex
import subprocess
from contextlib import ExitStack, chdir, contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import numpy as np
from astropy.io import fits
from click.testing import CliRunner
from helpers import ROOT
from mock_archive import at_time, binned_disk, tree_path

from solarseg_cli.commands.main import solarseg

START = datetime(2027, 3, 1)
DELAY = timedelta(minutes=15)
GOOD, ECLIPSE, DARK = 0x40000000, 0x40002000, 0x40010000
FLARE_GAINS = {94: 8, 131: 6, 171: 4, 193: 4, 211: 5, 335: 8}
FLARE_DECAY_SLOTS = 5


def crontab_jobs():
    lines = (ROOT / "configs" / "crontab").read_text().splitlines()
    return [line.split(None, 5)[5] for line in lines if line[:1] in tuple("*0123456789")]


class Machine:
    """``eclipses`` are pairs of times, and ``flares`` are onsets. The archive has a set each ``cadence``."""

    def __init__(self, archive, home, cadence, side=64):
        self.archive, self.home, self.cadence = archive, Path(home).absolute(), cadence
        self.now, self.published, self.eclipses, self.flares = (
            START,
            START - max(timedelta(hours=5) // cadence, 3) * cadence,
            [],
            [],
        )
        self._random, self._flicker, self._side = np.random.default_rng(0), 0.0, side
        self._sun = at_time(binned_disk(1024 // side), START)
        self._headers = {band: fits.PrimaryHDU(*pair).header for band, pair in self._sun.items()}
        (self.home / "solar").mkdir(parents=True)

    @contextmanager
    def running(self):
        with ExitStack() as stack:
            for module in ("pipeline.wishes", "archive.access"):
                stack.enter_context(patch(f"solarseg_cli.{module}.now", lambda: self.now))
            settings = {"HOME": str(self.home), "SOLARSEG_DATA_DIR": str(self.home / "data")}
            every = (
                {"SOLARSEG_EVERY": f"{self.cadence.total_seconds()}s"} if self.cadence > timedelta(minutes=3) else {}
            )
            stack.enter_context(patch.dict(os.environ, settings | self.archive.environment))
            self.wait(timedelta(0))
            assert self._run("segment latest -o reference.fits -q") == []
            os.environ.update(every)
            yield self

    def _quality(self, slot):
        eclipsed = any(start <= slot < end for start, end in self.eclipses)
        return ECLIPSE if eclipsed else DARK if (slot.hour, slot.minute) == (21, 0) else GOOD

    def is_good(self, slot):
        return self._quality(slot) == GOOD

    def _publish(self, slot):
        quality = self._quality(slot)
        flare = sum(np.exp((onset - slot) / self.cadence / FLARE_DECAY_SLOTS) for onset in self.flares if onset <= slot)
        self._flicker = 0.8 * self._flicker + self._random.normal(0, 0.002)
        spot = slice(self._side * 6 // 16, self._side * 7 // 16)
        for band, (image, _) in self._sun.items():
            mean = np.clip(image, 0, None) * (1 + self._flicker)
            mean[spot, spot] *= 1 + (FLARE_GAINS[band] - 1) * flare
            data = (mean + self._random.normal(0, np.sqrt((mean + 1) / 256))).astype(">f4").tobytes()
            header = self._headers[band]
            header.update({"QUALITY": quality, "T_OBS": f"{slot.isoformat()}Z", "DATE-OBS": slot.isoformat()})
            content = header.tostring().encode() + data + bytes(-len(data) % 2880)
            self.archive.files[tree_path("nrt", slot, band)] = content
        self.archive.announce(slot, "nrt")

    def wait(self, duration):
        """The files grow older, since the system's clock stays where it is."""
        self.now += duration
        for path in self.home.rglob("*"):
            os.utime(path, (path.stat().st_mtime - duration.total_seconds(),) * 2)
        while self.published + self.cadence <= self.now - DELAY:
            self.published += self.cadence
            self._publish(self.published)

    def _run(self, arguments):
        with chdir(self.home / "solar"):
            return CliRunner().invoke(solarseg, shlex.split(arguments), catch_exceptions=False).output.splitlines()

    def watch(self):
        """The first job. Returns the lines of its mail."""
        return [line for command in re.findall(r"solarseg (.*?);", crontab_jobs()[0]) for line in self._run(command)]

    def tidy(self):
        """The second job."""
        subprocess.run(crontab_jobs()[1], shell=True, check=True)

    def disk(self):
        """For each entry of the home and its folders: the files and folders below it, and their bytes."""
        usage = {}
        for top in sorted(self.home.glob("*/*")):
            paths = [top, *top.rglob("*")]
            usage[top.name] = len(paths), sum(path.stat().st_size for path in paths if path.is_file())
        return usage

    def times(self):
        stamps = np.unique(fits.getdata(self.home / "solar" / "series.fits", "PRODUCTS")["time"])
        return [datetime.fromisoformat(stamp) for stamp in stamps]
