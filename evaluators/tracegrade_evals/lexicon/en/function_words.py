"""English words that carry grammar rather than content, as `words` spells them."""

from tracegrade_evals.lexicon import word_set

FUNCTION_WORDS = word_set(
    """a about after all also am an and any are as at be because been before being both but by can could d did do does
    during each for from had has have he her here him his how however if in into is it its ll m may more most no not of
    on one only or other our out over re s she should so some such t than that the their them then there these they
    this those through to too under up us ve very was we were what when where which while who will with would yes you
    your"""
)
