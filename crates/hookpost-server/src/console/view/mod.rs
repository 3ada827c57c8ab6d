//! The templates that pages are built from. `maud` escapes every value, and no template turns that
//! off. A template receives a `ViewContext`, so it can't call a service.

pub mod body;
pub mod causes;
pub mod chart;
pub mod components;
pub mod dialogs;
pub mod error;
pub mod filters;
pub mod form;
pub mod layout;
pub mod navigation;
pub mod page;
pub mod states;
pub mod timeline;
