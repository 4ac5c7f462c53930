{{- if not .Values.store.postgresql.secret }}
{{- if or .Values.roles.split (gt (int .Values.replicas) 1) }}
{{- fail "SQLite serves one replica. For more, or for roles.split, set store.postgresql.secret." }}
{{- end }}
{{- end }}
{{- if not (or .Values.access.secret .Values.access.allowAnonymous) }}
{{- fail "Set access.secret to a Secret with send-token and read-token, or set access.allowAnonymous=true." }}
{{- end }}
{{- if and .Values.prometheusRule.enabled (hasKey .Values.config "objectives") (not .Values.prometheusRule.rules) }}
{{- fail "config.objectives needs rules of its own. Run `tracegrade rules --config FILE > rules.yml`, and pass --set-file prometheusRule.rules=rules.yml." }}
{{- end }}
