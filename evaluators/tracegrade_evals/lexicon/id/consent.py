"""Asking for agreement and answering, in Indonesian."""

from tracegrade_evals.lexicon.common.consent import consent_words

CONSENT = consent_words(
    asks="konfirmasi|lanjutkan",
    yes="ya|iya|setuju|boleh|silakan|lanjutkan",
    no="tidak|jangan|belum|nggak",
    negation=r"\bjangan \pL*{}",
    but="tapi|tetapi|asalkan",
    actions="kembali batal memesan ubah|ganti hapus kirim bayar",
    examples=("mohon konfirmasi", "ya, silakan", "jangan dibatalkan", "ya, tapi berapa biayanya"),
)
