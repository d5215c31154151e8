"""`doctor` on a machine whose kernel allows no sandbox."""

from tests.support.namespaces import as_user


def test_doctor_gives_the_remedy_for_the_cause_that_it_finds(machine, doctor):
    machine.log_in("key")
    machine.prefix = as_user(root=True, user_namespaces=False)
    sandbox = doctor()["sandbox"]
    assert sandbox["state"] == "warning" and "user.max_user_namespaces=15000" in sandbox["detail"]
