//! What a model is shown of a session, and how that is made to fit.
//!
//! All of it is pure: the same transcript and room give the same bytes, so provider caches hold. Sizes are in bytes.

mod cue;
mod fit;
mod kept;
mod marks;
mod shorten;
mod summary;
mod transcript;
mod view;

pub use cue::Names;
pub use fit::{Fit, Plan};
pub use kept::Transcripts;
pub use marks::undated;
pub use summary::Piece;
pub use transcript::Transcript;
pub use view::{IMAGE_BYTES, View, retell};

#[cfg(test)]
mod tests;
