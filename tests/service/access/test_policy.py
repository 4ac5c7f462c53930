import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st

from tracegrade.errors import InputError
from tracegrade.service.access.certificate import Certificate
from tracegrade.service.access.policy import Permission, Policy, host_names, is_allowed_host, is_loopback
from tracegrade.service.access.tokens import READ, SEND, SESSION_SECONDS, new_session, token_of_session, tokens_in
from tracegrade.store.database import Database


def test_tokens_come_from_a_variable_or_a_file(tmp_path):
    (tmp_path / "tokens").write_bytes(b"\xef\xbb\xbfnew\r\nold\n")
    assert tokens_in({SEND: "new, old,"}, SEND) == ("new", "old")
    assert tokens_in({SEND: "", f"{SEND}_FILE": str(tmp_path / "tokens")}, SEND) == ("new", "old")
    assert tokens_in({SEND: ""}, SEND) == ()


@pytest.mark.parametrize(
    ("value", "file", "cause"),
    [
        (" , ", "", "holds no token"),
        ("", "empty", "holds no token"),
        ("Bearer canary", "", "no spaces"),
        ("", "canary", "No such file"),
        ("canary", "empty", "not both"),
    ],
)
def test_a_faulty_token_is_refused_and_not_quoted(tmp_path, value, file, cause):
    (tmp_path / "empty").touch()
    with pytest.raises(InputError, match=cause) as caught:
        tokens_in({SEND: value, f"{SEND}_FILE": file and str(tmp_path / file)}, SEND)
    assert "canary" not in str(caught.value)


def test_what_each_token_allows():
    def rights(policy):
        return [max(policy.anonymous, policy.permission_of(token)) for token in ("", "s", "r", "v")]

    none, read, review = Permission
    assert rights(Policy(("s",), ("r",), ("v",))) == [none, none, read, review]
    assert rights(Policy(read=("r",))) == [none, none, review, none]
    assert rights(Policy(review=("v",))) == [read, read, read, review]
    assert rights(Policy(send=("s",))) == [review] * 4
    assert Policy(review=("v",)).missing_tokens(receiving=True) == [SEND, READ]
    assert Policy(read=("r",)).missing_tokens(receiving=False) == []


def test_a_session_ends_with_its_time_or_its_token():
    session = new_session("old", 1000)
    assert token_of_session(session, ["new", "old"], 999 + SESSION_SECONDS) == "old"
    assert token_of_session(session, ["new", "old"], 1000 + SESSION_SECONDS) == ""
    assert token_of_session(session, ["new"], 1000) == ""
    assert token_of_session("9" + session, ["old"], 1000) == ""


@given(st.text(st.characters()))
def test_arbitrary_text_is_no_session_and_no_token(text):
    assert token_of_session(f"99999.{text}", ["a-long-token"], 0) == token_of_session(text, ["a-long-token"], 0) == ""
    assert Policy(read=("a-long-token",)).permission_of(text) is Permission.NONE


def test_host_names():
    allowed = host_names(["Grade.example:9464,other.example"])
    for name in ("localhost:1", "LOCALHOST.", "127.0.0.1", "[::1]:9464", "grade.example.:443", "other.example"):
        assert is_allowed_host(name, allowed), name
    for name in ("", "localhost.example", "127.0.0.1.example", "a.grade.example", "a.example@localhost"):
        assert not is_allowed_host(name, allowed), name
    assert all(map(is_loopback, ["localhost", "127.0.0.2", "::1"]))
    assert not any(map(is_loopback, ["", "0.0.0.0", "::", "grade.example"]))
    with pytest.raises(InputError, match="no scheme"):
        host_names(["https://grade.example"])


@pytest.mark.parametrize("password", ["a@canary", "a@canary/b"])
def test_a_store_password_is_not_taken_for_a_host(password):
    with pytest.raises(InputError, match=r"^write an @ in the store's password as %40$"):
        Database(f"postgresql://me:{password}@127.0.0.1/db")


def test_a_faulty_certificate_is_explained(tmp_path):
    chain, key = tmp_path / "chain", tmp_path / "key"
    trustme.CA().cert_pem.write_to_path(chain)
    with pytest.raises(InputError, match="cannot read the file in --tls-key"):
        Certificate(chain, key)
    with pytest.raises(InputError, match="PEM private key"):
        Certificate(chain, chain)
    trustme.CA().private_key_pem.write_to_path(key)
    with pytest.raises(InputError, match="not the key"):
        Certificate(chain, key)
