//! Behaviour, tested through the real binary. One crate, so that it links once.

#![allow(clippy::unwrap_used)]

mod agent_types;
mod approvals;
mod caches;
mod command_line;
mod commands;
mod confinement;
mod control;
mod crashes;
mod delegation;
mod demo;
mod doctor;
mod engine_faults;
mod engine_property;
mod evidence;
mod external;
mod file_tools;
mod guards;
mod hooks;
mod long_work;
mod mcp;
mod memory;
mod odd_input;
mod permissions;
mod pipelines;
mod processes;
mod providers;
mod reading;
mod review;
mod review_view;
mod seat;
mod skills;
mod stats;
mod store;
mod support;
mod unasked;
mod users_files;
mod web;
mod workspace;
