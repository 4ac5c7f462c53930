"""What `export` writes, `gate` reads."""

import pytest

from tests.support.turns import quote, turn
from tracegrade.gate import InputError, gate


@pytest.mark.parametrize("flag", ["--mask", "--no-mask"])
def test_an_export_passes_against_its_own_traces(desk, flag):
    email = "kim@mailbox.org"
    desk.send(turn("a", f"Where is the order of {email}?", [("find", {"email": email}, "Oslo")], f"{email}: in Oslo."))
    desk.export(flag)
    assert (email in desk.everything()) == (flag == "--no-mask")
    gate(desk.out, store=desk.url).assert_passed()


def test_a_draft_fails_the_fault_that_made_it_and_passes_the_mended_agent(desk):
    desk.send(quote("bad", "$95"))
    desk.export()
    with pytest.raises(InputError, match="drafts"):
        gate(desk.out, store=desk.url)
    assert not gate(desk.out, store=desk.url, drafts=True)
    gate(desk.out, agent=lambda prompt: ("The fee is $80.", [("get_fee", {}, 80)]), drafts=True).assert_passed()


def test_a_draft_does_not_pass_when_nothing_looks_for_its_fault(desk):
    desk.send(turn("a"))
    desk.review("a", "bad", note="It is in Bergen.")
    desk.export()
    [case] = gate(desk.out, store=desk.url, drafts=True).cases
    assert case.status == "not_scored"
    assert "nothing checks the rubric review" in case.problems[0]
