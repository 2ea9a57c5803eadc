//! The beginning and end of a command's output, in bounded memory.

use std::collections::VecDeque;

use tokio::io::{AsyncRead, AsyncReadExt};

use super::LiveOutput;

/// How much of each end is kept.
const END_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Output {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    left_out: u64,
}

impl Output {
    /// Reads until every writer has gone. Nothing that was read is lost if the future is dropped.
    pub async fn collect(&mut self, mut source: impl AsyncRead + Unpin, live: Option<&LiveOutput>) {
        let mut chunk = Vec::with_capacity(1 << 16);
        while let Ok(1..) = source.read_buf(&mut chunk).await {
            self.push(&chunk);
            live.inspect(|live| live.push(&chunk));
            chunk.clear();
        }
    }

    fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(END_BYTES - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(END_BYTES);
        self.tail.drain(..excess);
        self.left_out += excess as u64;
    }

    pub fn into_text(mut self) -> String {
        if self.left_out > 0 {
            self.head.extend(format!("\n[{} bytes of output left out]\n", self.left_out).bytes());
        }
        self.head.extend_from_slice(self.tail.make_contiguous());
        String::from_utf8_lossy(&self.head).into_owned()
    }
}
