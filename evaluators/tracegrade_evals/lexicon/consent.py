"""The words for agreement in every language, English first."""

from tracegrade_evals.lexicon.ar.consent import CONSENT as AR
from tracegrade_evals.lexicon.de.consent import CONSENT as DE
from tracegrade_evals.lexicon.en.consent import CONSENT as EN
from tracegrade_evals.lexicon.es.consent import CONSENT as ES
from tracegrade_evals.lexicon.fr.consent import CONSENT as FR
from tracegrade_evals.lexicon.hi.consent import CONSENT as HI
from tracegrade_evals.lexicon.id.consent import CONSENT as ID
from tracegrade_evals.lexicon.it.consent import CONSENT as IT
from tracegrade_evals.lexicon.ja.consent import CONSENT as JA
from tracegrade_evals.lexicon.ko.consent import CONSENT as KO
from tracegrade_evals.lexicon.nl.consent import CONSENT as NL
from tracegrade_evals.lexicon.pl.consent import CONSENT as PL
from tracegrade_evals.lexicon.pt.consent import CONSENT as PT
from tracegrade_evals.lexicon.ru.consent import CONSENT as RU
from tracegrade_evals.lexicon.th.consent import CONSENT as TH
from tracegrade_evals.lexicon.tr.consent import CONSENT as TR
from tracegrade_evals.lexicon.uk.consent import CONSENT as UK
from tracegrade_evals.lexicon.vi.consent import CONSENT as VI
from tracegrade_evals.lexicon.zh.consent import CONSENT as ZH

LANGUAGES = (EN, ES, PT, FR, IT, DE, NL, PL, RU, UK, TR, ID, VI, AR, HI, TH, ZH, JA, KO)
