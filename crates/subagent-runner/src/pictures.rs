//! The images that turns have shown their models lately, so that a conversation's are not decoded again for each.

use std::{collections::VecDeque, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use baton_domain::BlobId;
use baton_images::Unusable;
use baton_models::Image;
use parking_lot::Mutex;
use tokio::{sync::Semaphore, task::spawn_blocking};

const KEPT_BYTES: usize = 24 << 20;
const MOST_KEPT: usize = 256;

/// An image for a model, or why there is none.
pub type Prepared = Result<Arc<Image>, Unusable>;

pub struct Pictures {
    kept: Mutex<VecDeque<(BlobId, Prepared)>>,
    /// A decoded image can take 200 MB.
    decoder: Semaphore,
}

impl Default for Pictures {
    fn default() -> Self {
        Self { kept: Mutex::default(), decoder: Semaphore::new(1) }
    }
}

impl Pictures {
    pub fn get(&self, id: BlobId) -> Option<Prepared> {
        self.kept.lock().iter().find(|(known, _)| *known == id).map(|(_, image)| image.clone())
    }

    pub async fn prepare(&self, id: BlobId, bytes: Vec<u8>) -> Prepared {
        let _alone = self.decoder.acquire().await;
        let picture = spawn_blocking(move || baton_images::prepare(&bytes)).await.unwrap_or(Err(Unusable::Damaged));
        let image =
            picture.map(|it| Arc::new(Image { media_type: it.media_type, base64: BASE64_STANDARD.encode(it.bytes) }));
        let mut kept = self.kept.lock();
        kept.push_back((id, image.clone()));
        let size = |(_, image): &(BlobId, Prepared)| image.as_ref().map_or(0, |image| image.base64.len());
        while kept.len() > MOST_KEPT || kept.iter().map(size).sum::<usize>() > KEPT_BYTES {
            kept.pop_front();
        }
        image
    }
}
