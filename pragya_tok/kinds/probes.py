"""Text on which tokenizers tend to disagree."""

# Conversions are often a little off on odd characters. One that differs on these would change most documents.
EVERYDAY_PROBES = (
    "Hello, world! It's 1234567 rupees; they'll pay 3.14159 or 10,000, won't they?",
    "def add(a, b):\n    if a:\n        return a + b  # sum\n\n\nx = [1,22,333]",
    "Naïve café. Привет, мир! नमस्ते दुनिया। 東京の天気は晴れです。",
)
PROBES = (
    "",
    " ",
    "Hello, world!",
    "  two  spaces,   three   and one trailing ",
    "It's 1234567 rupees; they'LL pay 3.14159 or 10,000, won't they ?",
    "tab\there\r\nCRLF\n\n\n  indented\n \n\t\n",
    "def add(a, b):\n    return a + b  # sum\n\n\nx = [1,22,333,4444]/\n",
    "camelCaseHTTPServer snake_case ǅ ſ K ß 'S 'ſ İi",
    "नमस्ते दुनिया, आप कैसे हैं? १२३४",
    "Tiếng Việt và Việt Nam; naïve café cafe\u0301",
    "Привет, мир! Γειά σου κόσμε. مرحبا بالعالم ١٢٣٤ שלום",
    "東京の天気は晴れです。今天天气很好，对吗？안녕하세요 สวัสดีครับ",
    "👩\u200d👩\u200d👧 🇮🇳 𒀀𝔘 \ufffd ½ ²³ ＡＢ ﬁ",
    "nul\x00 \x1c\x1f\x7f no\xa0break\x85next\u2028line\u3000wide\u200b\ufeff  7",
    "a , b ' c </w> <0x41> ▁ Ġ ##x",
    "a" * 70 + " " * 70 + "=" * 70 + "9" * 10,
)
