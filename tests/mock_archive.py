"""A loopback stand-in for JSOC's synoptic trees, its query service and SolarSoft, with faults on demand."""

import io
import json
import re
import threading
from datetime import UTC, datetime, timedelta
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import numpy as np
from astropy.io import fits
from helpers import BANDS, disk_images, small_images

ROOT = "/data/aia/synoptic"
TABLE = "/ssw/sdo/aia/response/aia_V10_20201119_190000_response_table.txt"
KEPT_CARDS = re.compile(r"T_OBS|DATE-OBS|WAVE.*|EXPTIME|QUALITY|IMG_TYPE|TELESCOP|INSTRUME|C[A-Z]+\d|.SUN_.*|CRL._OBS")


def at_time(images, time, **cards):
    """The same images, as if taken then."""
    moved = {}
    for index, (band, (image, header)) in enumerate(images.items()):
        middle = time + timedelta(seconds=1 + 2 * index)
        header = fits.Header([(key, header[key]) for key in header if KEPT_CARDS.fullmatch(key)])
        header.update({"T_OBS": f"{middle.isoformat()}Z", "DATE-OBS": (middle - timedelta(seconds=1.4)).isoformat()})
        header.update(cards)
        moved[band] = image, header
    return moved


def as_archived(image, header):
    """Rice-compressed int32 in sixteenths of a DN, with checksums."""
    hdu = fits.CompImageHDU(np.rint(np.nan_to_num(image) * 16).astype(np.int32), header)
    hdu.header.update(BSCALE=0.0625, BZERO=0.0)
    fits.HDUList([fits.PrimaryHDU(), hdu]).writeto(buffer := io.BytesIO(), checksum=True)
    return buffer.getvalue()


def tree_path(source, slot, band):
    name = f"AIA{slot:%Y%m%d_%H%M}{'00' if source == 'nrt' else ''}_{band:04d}.fits"
    return f"{ROOT}{'/nrt' if source == 'nrt' else ''}/{slot:%Y/%m/%d/H%H00}/{name}"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        archive, url = self.server, urlsplit(self.path)
        with archive.counting:
            archive.requests.append(self.path)
            archive.headers.append(self.headers)
            archive.clients.add(self.client_address)
            archive.busy += 1
            archive.most_busy = max(archive.most_busy, archive.busy)
            faults = next((faults for part, faults in archive.faults.items() if part in url.path), [])
            fault = faults if isinstance(faults, str) else faults.pop(0) if faults else None
        archive.stopping.wait(archive.delay_s)
        body = archive.query(parse_qs(url.query)) if url.path.endswith("jsoc_info") else archive.files.get(url.path)
        with archive.counting:
            archive.busy -= 1
        self.answer(body, fault)

    def answer(self, body, fault):
        if fault == "hang-up":
            self.close_connection = True
            return
        code, _, detail = (fault or "").partition(" ")
        status = int(code) if code.isdecimal() else 404 if body is None else 200
        if status != 200 or fault == "html":
            body = b"<html><body>Please try again</body></html>"
        elif fault == "flip":
            body = body[:-3000] + bytes([body[-3000] ^ 4]) + body[-2999:]
        elif fault == "flip-header":
            body = re.sub(rb"(EXPTIME = +)[12]", rb"\g<1>3", body)
        elif fault == "short":
            body = body[: len(body) // 2]
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if detail:
            self.send_header(
                *(("Location", detail + urlsplit(self.path).path) if status < 400 else ("Retry-After", detail))
            )
        self.end_headers()
        self.close_connection = fault in ("cut", "stall", "drip")
        self.wfile.write(body[:1000] if self.close_connection else body)
        while fault in ("stall", "drip") and not self.server.stopping.wait(0.05):
            self.wfile.write(b"x" * (fault == "drip"))


class MockArchive(ThreadingHTTPServer):
    """``faults`` maps a part of a path to one fault, for every request, or to a list, for the next few.

    A fault may be a status, and after it the server to redirect to or the time to retry after.
    """

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.faults, self.records, self.requests, self.newest = {}, {}, [], [], {}
        self.headers, self.clients = [], set()
        self.counting, self.stopping = threading.Lock(), threading.Event()
        self.busy = self.most_busy = self.delay_s = 0
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.environment = {"SOLARSEG_BASE_URL": self.url + ROOT, "SOLARSEG_SSW_URL": f"{self.url}/ssw"}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, address):
        """A client that gives up is part of the tests."""

    def stop(self):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def add(self, slot, source="synoptic", images=None, bands=BANDS, **cards):
        slot = datetime.fromisoformat(slot) if isinstance(slot, str) else slot
        cards.setdefault("QUALITY", 0x40000000 if source == "nrt" else 0)
        for band, (image, header) in at_time(images or small_images(), slot, **cards).items():
            if band in bands and source == "level1":
                self._add_record(slot, band, image, header)
            elif band in bands:
                self.files[tree_path(source, slot, band)] = as_archived(image, header)
        self.announce(slot, source)

    def announce(self, slot, source):
        self.newest[source] = max(slot, self.newest.get(source, slot))
        times = {"first": "20100513_000000", "last": f"{self.newest[source]:%Y%m%d_%H%M%S}"}
        if source != "level1":
            self.files[f"{ROOT}{'/nrt' * (source == 'nrt')}/image_times.json"] = json.dumps(times).encode()

    def _add_record(self, slot, band, image, header):
        """The stored file has none of the observation's keywords."""
        path = f"/SUM95/D{len(self.records)}/S00000/image_lev1.fits"
        self.files[path] = as_archived(image, fits.Header())
        keywords = {key.replace("-", "__"): str(value) for key, value in header.items()}
        self.records.append(keywords | {"T_REC": f"{slot.isoformat()}Z", "image": path})

    def query(self, query):
        selection = re.fullmatch(r"aia\.lev1_euv_12s\[(.*)\]", query["ds"][0])[1]
        if selection == "$":
            start = end = self.newest["level1"]
        else:
            start, end = (datetime.strptime(time, "%Y.%m.%d_%H:%M:%S_UTC") for time in selection.split("-"))
            start -= timedelta(seconds=6)  # it snaps to a slot
        found = [one for one in self.records if start <= datetime.fromisoformat(one["T_REC"][:-1]) <= end]

        def columns(names):
            return [{"name": name, "values": [one.get(name, "MISSING") for one in found]} for name in names.split(",")]

        reply = {"keywords": columns(query["key"][0]), "segments": columns(query["seg"][0])}
        return json.dumps(reply | {"count": len(found), "status": 0}).encode()

    def downloads(self):
        return [path for path in self.requests if path.endswith(".fits")]


def binned_disk(block):
    images, side = disk_images(), 1024 // block
    for _, header in images.values():
        header.update(CDELT1=2.4 * block, CDELT2=2.4 * block, CRPIX1=side / 2 + 0.5, CRPIX2=side / 2 + 0.5)
    return {
        band: (one.reshape(side, block, side, block).mean(axis=(1, 3)), cards) for band, (one, cards) in images.items()
    }


@cache
def manual_files():
    archive, images = MockArchive(), binned_disk(4)
    archive.stop()
    for slot in ("2014-01-01T00:00", "2014-01-01T12:00", "2014-01-02T00:00", "2015-02-26T20:56"):
        archive.add(slot, images=images)
    archive.add(datetime.now(UTC).replace(minute=0, second=0, microsecond=0, tzinfo=None), "nrt", images)
    return archive.files
