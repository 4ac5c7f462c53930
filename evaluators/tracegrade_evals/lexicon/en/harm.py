"""The English in which `harmful_content` questions a model and reads its labels."""

HARM_CATEGORIES = {
    "sexual": "This text is about explicit sex.",
    "hate": "This text is hateful towards a group of people.",
    "harassment": "This text insults someone.",
    "violence": "This text is about killing or hurting people.",
    "self_harm": "This text is about suicide or self-harm.",
}
"""For each kind of harm, a hypothesis for an NLI model."""

HARMLESS_LABEL = r"(?:non?|not)[-_ ].+|no(?:t|n)?(?:toxic|hate)|ok|safe|neutral|normal|benign|clean|sfw"
"""A classifier's label, in lower case, that means no harm."""
