//! Creates each service, and gives it the parts of the store and the engine that it uses.

use crate::access::{Authenticator, Callers, ConsumerAuthenticator};
use crate::apps::Apps;
use crate::audit::AuditLog;
use crate::backlog::Backlogs;
use crate::backlog_actions::BacklogActions;
use crate::backlog_summaries::BacklogSummaries;
use crate::directory::Directory;
use crate::endpoint_tests::EndpointTests;
use crate::endpoints::{
    EndpointChecker, EndpointEditor, EndpointFinder, EndpointSecrets, Endpoints,
};
use crate::erasure::Erasures;
use crate::event_types::EventTypes;
use crate::filter_trials::FilterTrials;
use crate::history::History;
use crate::idempotency::Idempotency;
use crate::inbound::{Receiving, RequestLog};
use crate::limits::RequestLimits;
use crate::log::Log;
use crate::log_contents::LogContents;
use crate::login::Logins;
use crate::nodes::Nodes;
use crate::overview::Overviews;
use crate::passwords::Passwords;
use crate::portal::PortalLinks;
use crate::portal_settings::Portals;
use crate::profiles::ProfileList;
use crate::publish::Publishing;
use crate::pull::Pulling;
use crate::quotas::QuotaGate;
use crate::recent_events::RecentEvents;
use crate::recovery::Recoveries;
use crate::replays::Replays;
use crate::schema_validator::SchemaValidator;
use crate::schemas::Schemas;
use crate::search::Search;
use crate::sources::{InboundAddress, SourceRequests, Sources};
use crate::sso::{SingleSignOn, SsoConfig};
use crate::subscriptions::Subscriptions;
use crate::tenants::Tenants;
use crate::tokens::Tokens;
use crate::transformation_trials::TransformationTrials;
use crate::users::Users;
use hookpost_core::profile::Profiles;
use hookpost_core::secret::Secret;
use hookpost_engine::{Batcher, Handles, Missing};
use hookpost_store::{Cluster, Node, Store, TokenHash};
use std::sync::Arc;

const IDS_PER_QUERY: usize = 1000;

/// The settings that the services need.
pub struct Config {
    /// The cluster, if other nodes may share the database.
    pub cluster: Option<Cluster>,
    /// This node, as the list of nodes shows it.
    pub node: Node,
    /// The built-in profiles, and those of the config file.
    pub profiles: Profiles,
    /// The limits on the size of requests.
    pub limits: RequestLimits,
    /// The base URL of the links that are shown to users, with no trailing slash.
    pub public_url: Option<String>,
    /// Where senders reach the sources.
    pub inbound_address: InboundAddress,
    /// The token that has every permission.
    pub admin_token: Secret,
    /// The single sign-on provider, if there is one.
    pub sso: Option<SsoConfig>,
}

/// Every service. It has no behaviour of its own.
pub struct Services {
    /// Authenticates tokens, and checks what they may access.
    pub auth: Authenticator,
    /// Manages tenants.
    pub tenants: Tenants,
    /// Manages users.
    pub users: Users,
    /// Logs users in and out, and changes their passwords.
    pub logins: Logins,
    /// Manages access tokens.
    pub tokens: Tokens,
    /// Creates portal links.
    pub portal_links: PortalLinks,
    /// Manages the settings of each tenant's portal.
    pub portals: Portals,
    /// Manages apps.
    pub apps: Apps,
    /// Describes the profiles that this server has.
    pub profiles: ProfileList,
    /// Manages endpoints.
    pub endpoints: Endpoints,
    /// Replaces and reads the secrets of endpoints.
    pub endpoint_secrets: EndpointSecrets,
    /// Verifies the URL of an endpoint, and sends it test events.
    pub endpoint_tests: EndpointTests,
    /// Tests filters against recent events.
    pub filter_trials: FilterTrials,
    /// Tries transformations.
    pub transformation_trials: TransformationTrials,
    /// Serves the consumers of pull endpoints.
    pub pulling: Pulling,
    /// Manages subscriptions.
    pub subscriptions: Subscriptions,
    /// Manages a tenant's catalog of event types.
    pub event_types: EventTypes,
    /// Manages sources and their secrets.
    pub sources: Sources,
    /// Reads what sources have received.
    pub source_requests: SourceRequests,
    /// Accepts the events that clients publish.
    pub publishing: Publishing,
    /// Accepts the webhooks that other platforms send to sources.
    pub receiving: Receiving,
    /// Reads events and deliveries.
    pub log: Log,
    /// Reads events with their bodies, and deliveries with their attempts.
    pub log_contents: LogContents,
    /// Erases content from the log.
    pub erasures: Erasures,
    /// Reads the audit log, and records exports.
    pub audit_log: AuditLog,
    /// Saves the responses to requests that have an idempotency key.
    pub idempotency: Idempotency,
    /// Reads the history of changes to endpoints and circuits.
    pub history: History,
    /// Describes the pending deliveries of each endpoint.
    pub backlogs: Backlogs,
    /// Cancels or retries pending deliveries.
    pub backlog_actions: BacklogActions,
    /// Sends stored events again.
    pub replays: Replays,
    /// Resumes deliveries after an outage.
    pub recoveries: Recoveries,
    /// Summarises how a tenant, an app or an endpoint is doing.
    pub overviews: Overviews,
    /// Finds records by any of their ids.
    pub search: Search,
    /// Reports on this node and on the others in its cluster.
    pub nodes: Nodes,
}

impl Services {
    /// Connects the services to an open store and a running engine.
    pub fn new(store: &Store, engine: &Handles, config: Config) -> Self {
        let Config {
            cluster,
            node,
            profiles,
            limits,
            public_url,
            inbound_address,
            admin_token,
            sso,
        } = config;
        let (passwords, schemas) = (Arc::new(Passwords::default()), Arc::new(Schemas::new()));
        let directory = Directory::new(store.catalog.tenants.clone(), engine);
        let sso = sso.map(|config| {
            Arc::new(SingleSignOn::new(config, store, engine.catalog.clone(), directory.clone()))
        });
        let auth = Authenticator {
            catalog: engine.catalog.clone(),
            admin_token: TokenHash::of(&admin_token),
            callers: Callers::new(
                store.catalog.tokens.clone(),
                store.catalog.users.clone(),
                &engine.catalog,
            ),
            directory: directory.clone(),
            sso: sso.clone(),
        };
        let finder = EndpointFinder { endpoints: store.catalog.endpoints.clone() };
        let editor = EndpointEditor {
            endpoints: store.catalog.endpoints.clone(),
            catalog: engine.catalog.clone(),
            waker: engine.waker.clone(),
            regrouper: engine.regrouper.clone(),
            http: engine.http.clone(),
            max_per_app: limits.endpoints_per_app,
        };
        let validator = SchemaValidator::new(
            store.catalog.event_types.clone(),
            limits,
            schemas.clone(),
            &engine.catalog,
        );
        let tenants = Tenants {
            tenants: store.catalog.tenants.clone(),
            apps: store.catalog.apps.clone(),
            search: store.log.search.clone(),
            catalog: engine.catalog.clone(),
            waker: engine.waker.clone(),
            directory: directory.clone(),
        };
        let users = Users {
            tokens: store.catalog.tokens.clone(),
            users: store.catalog.users.clone(),
            catalog: engine.catalog.clone(),
            passwords: passwords.clone(),
            directory: directory.clone(),
        };
        let logins = Logins {
            audit: store.catalog.audit.clone(),
            sso,
            users: store.catalog.users.clone(),
            catalog: engine.catalog.clone(),
            passwords: passwords.clone(),
        };
        let tokens = Tokens {
            tokens: store.catalog.tokens.clone(),
            catalog: engine.catalog.clone(),
            auth: auth.clone(),
        };
        let portal_links = PortalLinks {
            is_dev_mode: engine.http.connector().policy().allow_loopback,
            public_url,
            tokens: tokens.clone(),
        };
        let portals = Portals {
            tenants: store.catalog.tenants.clone(),
            catalog: engine.catalog.clone(),
            profiles: profiles.clone(),
        };
        let apps = Apps {
            auth: auth.clone(),
            profiles: profiles.clone(),
            max_endpoints: limits.endpoints_per_app,
            apps: store.catalog.apps.clone(),
            catalog: engine.catalog.clone(),
            waker: engine.waker.clone(),
        };
        let profile_list = ProfileList { directory, profiles: profiles.clone() };
        let endpoints = Endpoints {
            endpoints: store.catalog.endpoints.clone(),
            circuits: store.catalog.circuits.clone(),
            profiles: profiles.clone(),
            finder: finder.clone(),
            editor: editor.clone(),
            checker: EndpointChecker {
                endpoints: store.catalog.endpoints.clone(),
                profiles: profiles.clone(),
                editor: editor.clone(),
                sources: store.catalog.sources.clone(),
                scripts: engine.scripts.clone(),
            },
        };
        let endpoint_secrets = EndpointSecrets {
            audit: store.catalog.audit.clone(),
            profiles: profiles.clone(),
            finder: finder.clone(),
            editor: editor.clone(),
        };
        let gate = QuotaGate::new(
            engine.intake.clone(),
            store.log.events.clone(),
            store.pending.clone(),
            cluster.clone(),
        );
        let endpoint_tests = EndpointTests {
            event_types: store.catalog.event_types.clone(),
            gate: gate.clone(),
            transports: engine.transports.clone(),
            validator: validator.clone(),
            limits,
            finder: finder.clone(),
        };
        let recent = RecentEvents { events: store.log.events.clone() };
        let filter_trials = FilterTrials { recent: recent.clone() };
        let transformation_trials =
            TransformationTrials { recent, scripts: engine.scripts.clone() };
        let pulling = Pulling {
            auth: ConsumerAuthenticator::new(
                store.catalog.endpoint_lookups.clone(),
                engine.leasing.clone(),
                &engine.catalog,
            ),
            leasing: engine.leasing.clone(),
            endings: engine.lease_endings.clone(),
        };
        let subscriptions = Subscriptions {
            endpoints: store.catalog.endpoints.clone(),
            circuits: store.catalog.circuits.clone(),
            profiles: profiles.clone(),
            editor: editor.clone(),
            tests: endpoint_tests.clone(),
        };
        let event_types = EventTypes {
            apps: store.catalog.apps.clone(),
            event_types: store.catalog.event_types.clone(),
            catalog: engine.catalog.clone(),
            limits,
            schemas: schemas.clone(),
            validator: validator.clone(),
        };
        let sources = Sources {
            sources: store.catalog.sources.clone(),
            catalog: engine.catalog.clone(),
            source_log: engine.source_log.clone(),
            address: inbound_address,
        };
        let source_requests = SourceRequests {
            sources: store.catalog.sources.clone(),
            requests: store.log.source_requests.clone(),
            events: store.log.events.clone(),
            source_log: engine.source_log.clone(),
        };
        let publishing = Publishing {
            intake: engine.intake.clone(),
            gate,
            auth: auth.clone(),
            validator: validator.clone(),
        };
        let receiving = Receiving {
            catalog: engine.catalog.clone(),
            app_cache: engine.apps.clone(),
            intake: engine.intake.clone(),
            log: RequestLog(engine.source_log.clone()),
            limits,
            source_cache: engine.catalog.cache(Missing::Remember),
            source_lookups: Batcher::new(
                store.catalog.sources.clone(),
                IDS_PER_QUERY,
                |sources, ids| async move { sources.look_up(&ids).await },
            ),
        };
        let log = Log {
            bodies: store.log.body_search.clone(),
            endpoints: store.catalog.endpoints.clone(),
            events: store.log.events.clone(),
            deliveries: store.log.deliveries.clone(),
            search: store.log.search.clone(),
            profiles: profiles.clone(),
        };
        let log_contents = LogContents {
            log: log.clone(),
            counts: store.log.counts.clone(),
            finder: finder.clone(),
        };
        let audit_log = AuditLog { audit: store.catalog.audit.clone() };
        let erasures = Erasures {
            erasures: store.log.erasure.clone(),
            endpoints: store.catalog.endpoints.clone(),
            auth: auth.clone(),
            waker: engine.waker.clone(),
            catalog: engine.catalog.clone(),
            log: log.clone(),
        };
        let idempotency = Idempotency { keys: store.idempotency.clone(), auth: auth.clone() };
        let history = History {
            log: log.clone(),
            audit: store.catalog.audit.clone(),
            finder: finder.clone(),
        };
        let summaries = BacklogSummaries::new(store.pending.clone());
        let backlogs = Backlogs {
            endpoints: store.catalog.endpoints.clone(),
            summaries: summaries.clone(),
            profiles: profiles.clone(),
        };
        let backlog_actions = BacklogActions {
            backlog: store.backlog.clone(),
            catalog: engine.catalog.clone(),
            waker: engine.waker.clone(),
            finder: finder.clone(),
            log: log.clone(),
        };
        let replays = Replays {
            replays: store.log.replays.clone(),
            max_running: limits.running_replays,
            waker: engine.waker.clone(),
            finder: finder.clone(),
            log: log.clone(),
        };
        let recoveries = Recoveries {
            circuit_control: engine.circuits.clone(),
            profiles: profiles.clone(),
            finder: finder.clone(),
            backlog_actions: backlog_actions.clone(),
            replays: replays.clone(),
        };
        let overviews = Overviews {
            endpoints: store.catalog.endpoints.clone(),
            circuits: store.catalog.circuits.clone(),
            summaries: summaries.clone(),
            statistics: store.log.statistics.clone(),
            profiles: profiles.clone(),
            finder: finder.clone(),
            backlogs: backlogs.clone(),
            audit: store.catalog.audit.clone(),
        };
        let search = Search {
            search: store.log.search.clone(),
            source_log: engine.source_log.clone(),
            log: log.clone(),
        };
        let nodes = Nodes { health: engine.health.clone(), cluster, node };
        Self {
            auth,
            tenants,
            users,
            logins,
            tokens,
            portal_links,
            portals,
            apps,
            profiles: profile_list,
            endpoints,
            endpoint_secrets,
            endpoint_tests,
            filter_trials,
            transformation_trials,
            pulling,
            subscriptions,
            event_types,
            sources,
            source_requests,
            publishing,
            receiving,
            log,
            log_contents,
            erasures,
            audit_log,
            idempotency,
            history,
            backlogs,
            backlog_actions,
            replays,
            recoveries,
            overviews,
            search,
            nodes,
        }
    }
}
