//! The statements that both a change to the catalog and the commit of a batch run.

pub mod actor;
pub mod audit;
pub mod change_log;
pub mod installation;
