import pytest

from tiletune.cli import main
from tiletune.errors import InputError
from tiletune.remote.hosts import Address, Host, command_for, parse_address, remember_host, remembered_hosts
from tiletune.remote.ssh import ssh_arguments


@pytest.mark.parametrize(
    "text, address",
    [
        ("ssh://gpu7/cuda:0", Address("gpu7", device="cuda:0")),
        ("ssh://ada@gpu7.lab:2222/sim:gfx942", Address("gpu7.lab", "ada", 2222, "sim:gfx942")),
        ("ssh://ada@corp@[::1]:22/", Address("::1", "ada@corp", 22)),
        (" my_alias ", Address("my_alias")),
    ],
)
def test_addresses(text, address):
    assert parse_address(text) == address
    assert parse_address(f"{address.host}/{address.device}") == address


@pytest.mark.parametrize(
    "text",
    ["", "ssh://", "ssh://-V/cuda:0", "-V@host", "a b", "a;b", "$(a)", "a\nb", "a:0", "a:70000", "a:b@c", "a/b/c"],
)
def test_what_could_be_an_option_a_command_or_a_password_is_refused(text):
    with pytest.raises(InputError, match="not an SSH address"):
        parse_address(text)


def test_the_host_comes_after_the_end_of_the_options():
    arguments = ssh_arguments(Address("gpu7", "ada", 2222), "tiletune worker")
    assert arguments[-7:] == ["-l", "ada", "-p", "2222", "--", "gpu7", "tiletune worker"]


def test_hosts_are_remembered_listed_and_forgotten(capsys):
    remember_host("ssh://one/cuda:0", "srun tiletune worker")
    remember_host("two")
    remember_host("one")
    assert remembered_hosts() == [Host("ssh://one", "srun tiletune worker"), Host("ssh://two")]
    assert [main(["remote", "remove", "two"]) for _ in range(2)] == [0, 2]
    assert main(["remote", "list"]) == 0
    assert "srun tiletune worker" in capsys.readouterr().out
    assert len(remembered_hosts()) == 1


def test_a_file_of_version_1_opens_and_a_damaged_one_is_left_alone(home):
    path = home / "config" / "hosts.json"
    path.parent.mkdir()
    path.write_text(
        '{"version": 1, "hosts": [{"address": "ssh://ada@gpu7:2222", "command": "venv/bin/tiletune worker"}]}'
    )
    assert command_for(parse_address("ssh://ada@gpu7:2222/hip:3")) == "venv/bin/tiletune worker"
    path.write_text("{")
    with pytest.raises(InputError, match=r"hosts\.json"):
        remember_host("one")
    assert path.read_text() == "{"
