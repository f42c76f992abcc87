"""Labels: when two spellings are the same label."""


def label_key(label: object) -> str:
    """What all spellings of one label share: "Male", " male" and "MALE." have one key, and so have 1, 1.0 and "1"."""
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    text = " ".join(str(label).split()).casefold()
    return text.rstrip(". ") or text
