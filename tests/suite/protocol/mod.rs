//! What transcripts cannot show of the server: starting, ending, hostile frames and its tool table.

mod catalog;
mod ending;
mod frames;
mod notifications;
mod slips;
mod starting;
mod text_form;
