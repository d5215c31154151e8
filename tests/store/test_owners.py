import os

from codex_workflow.store.owners import LockFileOwners


def test_the_lock_files_of_killed_processes_are_swept_and_no_others(tmp_path):
    veteran, newcomer = LockFileOwners(tmp_path), LockFileOwners(tmp_path)
    veteran.announce()
    folder = tmp_path / "owners"
    for name in ("killed", "starting"):
        (folder / name).touch()
    for name in ("killed", veteran.me):
        os.utime(folder / name, (0, 0))
    newcomer.announce()
    assert {path.name for path in folder.iterdir()} == {"starting", veteran.me, newcomer.me}
    assert newcomer.is_alive(veteran.me)
    veteran.close()
    assert not newcomer.is_alive(veteran.me)
    newcomer.close()
