{{- $ca := include "kept" (list . "authority" "ca" (genCAWithKey "shop" 365 (genPrivateKey "ed25519")).Cert) }}
apiVersion: v1
kind: Secret
metadata: {name: authority}
data: {ca: {{ $ca }}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: {{ .Release.Namespace }}}
webhooks:  # they have no rules, so the server never calls them
{{- range .Values.webhooks }}
  - name: {{ . }}.shop.example
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: web, namespace: {{ $.Release.Namespace }}}
      caBundle: {{ $ca }}
{{- end }}
