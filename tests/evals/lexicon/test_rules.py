"""Every rule in the lexicon does what its examples say."""

import importlib
import pkgutil

from tracegrade_evals import lexicon
from tracegrade_evals.analysis.text.patterns import RuleMatch, RuleSet
from tracegrade_evals.lexicon import Rule


def rules_in(value):
    if isinstance(value, Rule):
        yield value
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from rules_in(item)


def all_rules():
    names = [found.name for found in pkgutil.walk_packages(lexicon.__path__, f"{lexicon.__name__}.")]
    modules = map(importlib.import_module, names)
    return {rule for module in modules for value in vars(module).values() for rule in rules_in(value)}


def test_a_rule_matches_its_examples_and_not_its_counterexamples():
    rules = all_rules()
    assert [rule.name for rule in rules if not rule.examples] == []
    assert [(rule.name, text) for rule in rules for text in rule.examples if not RuleSet([rule]).first(text)] == []
    assert [(rule.name, text) for rule in rules for text in rule.counterexamples if RuleSet([rule]).first(text)] == []


def test_a_rule_set_names_what_matched_and_where():
    rules = RuleSet([Rule("thanks", r"danke", ("danke",)), Rule("greeting", r"grüß", ("grüß dich",))])
    assert list(rules.matches("grüß dich, danke")) == [RuleMatch("thanks", 11, 16), RuleMatch("greeting", 0, 4)]
    assert rules.first("hallo") is None
