groups:
  # Waybill can't send an alert about its own silence, so these matter even with ALERT_URLS set.
  - name: waybill-itself
    rules:
      - alert: WaybillUnreachable
        expr: absent(up{job="waybill"} == 1)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Waybill or its database does not answer, so no one is watching the webhooks.
      - alert: WaybillSilent
        expr: max by (queue) (waybill_queue_silent) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Nothing is crossing the {{ $labels.queue }} queue. Check beat, Redis and its worker.
      - alert: WaybillMirrorDisconnected
        expr: max(waybill_mirror_connected) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The mirror has no grant. An admin must connect it on the System page.
      - alert: WaybillFeedStale
        expr: |
          max by (feed) (waybill_feed_stale) == 1
          or max by (endpoint) (waybill_endpoint_state{state="unknown"}) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Waybill can't see {{ $labels.feed }}{{ $labels.endpoint }}. The System page says why.
      - alert: WaybillAlertsStuck
        expr: max(waybill_alerts_oldest_seconds) > 600
        labels: {severity: critical}
        annotations:
          summary: An alert has waited over ten minutes for a channel in ALERT_URLS.
      - alert: WaybillCommandStuck
        expr: max(waybill_commands_oldest_seconds) > 1800
        labels: {severity: warning}
        annotations:
          summary: A resend or a replay's slice has had no answer for half an hour.
      - alert: WaybillAuditTrailBroken
        expr: max(waybill_audit_broken) == 1
        labels: {severity: critical}
        annotations:
          summary: The audit trail failed its last check. Run `waybill verify`.

  - name: waybill-endpoints
    rules:
      - alert: WebhookEndpointOutage
        expr: max by (endpoint, state) (waybill_endpoint_state{state=~"down|gone|disabled"}) == 1
        labels: {severity: critical}
        annotations:
          summary: The endpoint {{ $labels.endpoint }} is {{ $labels.state }}.
      - alert: WebhookEndpointNearDisable
        expr: |
          min by (endpoint) (waybill_endpoint_disable_timestamp_seconds) - time() < 2 * 3600
          and on (endpoint) waybill_endpoint_state{state=~"down|gone"} == 1
        labels: {severity: critical}
        annotations:
          summary: The gateway may disable {{ $labels.endpoint }} within two hours.
