import os
import threading

import pytest

from tiletune.build.cache import BuildCache, size_limit, trim
from tiletune.build.toolchain import Compiled
from tiletune.errors import InputError, StorageError
from tiletune.model.kernel import Resources


def put(cache, key, size=100):
    return cache.put(key, ".bin", Compiled(key.encode().ljust(size), {"entry": "symbol"}, Resources(7), "log"), 0.5)


@pytest.mark.parametrize("suffix", [".bin", ".json"])
@pytest.mark.parametrize("damage", [None, b"", b"\xff\xfe", b"{}", b"[" * 100_000], ids=range(5))
def test_a_damaged_entry_is_a_miss_until_it_is_put_again(tmp_path, suffix, damage):
    cache, file = BuildCache(tmp_path), tmp_path / f"key{suffix}"
    binary = put(cache, "key")
    file.unlink() if damage is None else file.write_bytes(damage)
    assert cache.get("key") is None
    put(cache, "key")
    assert cache.get("key") == binary


def test_the_cache_stays_within_its_limit_and_keeps_what_is_used(tmp_path, monkeypatch):
    monkeypatch.setenv("TILETUNE_CACHE_MIB", "1")
    cache = BuildCache(tmp_path)
    favourite = put(cache, "favourite")
    for index in range(100):
        put(cache, f"key{index}", 5000)
        assert cache.get("favourite") == favourite
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= size_limit().builds
    assert cache.get("key0") is None
    assert cache.get("key99") is not None


def test_trimming_removes_abandoned_drafts_but_not_those_being_written(tmp_path):
    for name in ".old.tmp", ".new.tmp", "kept":
        (tmp_path / name).write_bytes(b"x")
    os.utime(tmp_path / ".old.tmp", (0, 0))
    trim(tmp_path, 0, keep=[tmp_path / "kept"])
    assert {path.name for path in tmp_path.iterdir()} == {".new.tmp", "kept"}


def test_a_limit_that_is_no_number_is_refused(monkeypatch):
    monkeypatch.setenv("TILETUNE_CACHE_MIB", "2 GB")
    with pytest.raises(InputError, match="TILETUNE_CACHE_MIB"):
        BuildCache()


def test_a_folder_that_cannot_be_written_is_a_storage_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StorageError, match="Could not write"):
        put(BuildCache(tmp_path / "file"), "key")


def test_instances_share_a_folder(tmp_path):
    binary, seen = put(BuildCache(tmp_path), "key", 100_000), []

    def work():
        cache = BuildCache(tmp_path)
        for _ in range(30):
            put(cache, "key", 100_000)
            seen.append(cache.get("key"))

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert seen == [binary] * 90
