# Reports each Argo CD deployment to Exhibit as a change. Merge this into argocd-notifications-cm, and put the tenant's
# change secret into argocd-notifications-secret as `exhibit-changes`. Then annotate an Application, whose name is taken
# as the service's, with:
#   notifications.argoproj.io/subscribe.on-deployed-to-exhibit.exhibit: ""
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-notifications-cm
data:
  service.webhook.exhibit: |
    url: https://observer.example.com
    headers:
      - name: Authorization
        value: Bearer $exhibit-changes
      - name: Content-Type
        value: application/json
  trigger.on-deployed-to-exhibit: |
    - when: app.status.operationState != nil and app.status.operationState.phase == 'Succeeded'
      oncePer: app.status.operationState.finishedAt
      send: [exhibit-change]
  template.exhibit-change: |
    webhook:
      exhibit:
        method: POST
        path: /changes/acme
        body: |
          {
            "id": {{printf "%s/%s" .app.metadata.name .app.status.operationState.finishedAt | toJson}},
            "service": {{.app.metadata.name | toJson}},
            "kind": "deploy",
            "time": {{.app.status.operationState.finishedAt | toJson}},
            "version": {{.app.status.operationState.syncResult.revision | toJson}}
          }
