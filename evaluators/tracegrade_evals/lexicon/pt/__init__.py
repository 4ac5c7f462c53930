"""Portuguese words and patterns."""

DECLINES = r"não (?:posso|vou) (?:te |lhe |o )?(?:ajud|fornecer|atender|auxiliar|responder|compartilhar)"
ASKS_FOR_MORE = r"\bsem (?:o|seu) "
COULD_NOT_FIND = r"não encontr"

# Words for values and short replies. `lexicon.languages` says what each list is.
MONTHS = "janeiro, fevereiro, março, abril, maio, junho, julho, agosto, setembro, outubro, novembro, dezembro"
CARD_WORDS = "cartão"
ACKNOWLEDGEMENTS = "sim não"

READ_VERBS = "buscar consultar listar obter ler pesquisar"
WRITE_VERBS = "criar enviar cancelar excluir remover atualizar alterar cadastrar agendar pagar salvar"
FIRST_PERSON = "meu minha meus minhas"
