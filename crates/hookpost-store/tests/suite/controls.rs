//! The reads whose results depend on an endpoint's controls.

use crate::fixture::*;
use hookpost_core::controls::Controls;
use hookpost_core::endpoint::EndpointSettings;
use hookpost_core::queue::NextState;
use hookpost_store::*;

async fn set_controls(f: &Fixture, json: &str) {
    let controls: Controls = serde_json::from_str(json).unwrap();
    let settings = EndpointSettings { controls, ..f.endpoint.settings.clone() };
    f.edit(EndpointEdit::Update { settings, clears_failures: false }, NOW).await;
}

#[tokio::test]
async fn a_pause_or_a_limit_makes_an_endpoint_count_as_delayed() {
    let f = Fixture::new().await;
    f.publish(f.event("e")).await;
    for (controls, is_delayed) in [
        ("{}".into(), false),
        (r#"{"rateLimitPerSecond":1}"#.into(), true),
        (r#"{"maxConcurrency":1}"#.into(), true),
        (r#"{"filter":{"maxConcurrency":1},"disableAfterSeconds":1}"#.into(), false),
        (format!(r#"{{"pausedUntil":"{}"}}"#, later(1)), true),
        (format!(r#"{{"pausedUntil":"{NOW}"}}"#), false),
    ] {
        set_controls(&f, &controls).await;
        let stats = f.store.maintenance.monitor.stats(NOW).await.unwrap();
        let expected = if is_delayed { (None, Some(NOW)) } else { (Some(NOW), None) };
        assert_eq!(
            (stats.earliest_due_healthy, stats.earliest_due_delayed),
            expected,
            "{controls}"
        );
    }
}

#[tokio::test]
async fn a_pause_delays_the_start_of_an_outage_but_not_its_end() {
    let f = Fixture::new().await;
    let alerts = &f.store.alerts;
    let app = add_app(&f.store, "alerts").await.0.key;
    let choose = |settings: &mut TenantSettings| {
        settings.alert_app = Some(app);
        Ok::<_, StoreError>(())
    };
    f.store.catalog.tenants.edit(f.app.tenant, &by(NOW), choose).await.unwrap();
    set_controls(&f, &format!(r#"{{"pausedUntil":"{}"}}"#, later(10))).await;
    let failing = f.publish(f.event("failing")).await;
    f.record(f.result(&failing, NextState::RetryAt(NOW))).await;

    let outage = Outage {
        tenant: f.app.tenant,
        lane: f.endpoint.lane(),
        failing_since: NOW,
        has_ended: false,
    };
    assert_eq!(alerts.unreported_outages(later(9)).await.unwrap(), []);
    assert_eq!(alerts.unreported_outages(later(10)).await.unwrap(), [outage]);
    alerts.report_outage(outage, None).await.unwrap();

    let succeeding = f.publish(f.event("succeeding")).await;
    f.record(f.result(&succeeding, NextState::Succeeded)).await;
    let ended = Outage { has_ended: true, ..outage };
    assert_eq!(alerts.unreported_outages(later(9)).await.unwrap(), [ended]);
}
