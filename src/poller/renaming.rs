//! A source's history follows it when its cluster gets another name.

use crate::source::Feed;
use crate::store::Store;

pub fn follow_renamed_clusters(store: &Store, feeds: &[Feed]) -> anyhow::Result<()> {
    let is_polled = |address: &str, cluster: &str| {
        feeds.iter().any(|feed| feed.source.address() == address && feed.cluster == cluster)
    };
    for (id, address, old) in store.sources()? {
        let renamed =
            feeds.iter().find(|feed| feed.source.address() == address).filter(|_| !is_polled(&address, &old));
        let Some(feed) = renamed else { continue };
        let is_shared = store.sources()?.iter().any(|(other, _, cluster)| *other != id && *cluster == old);
        store.move_runs(&old, &feed.cluster, is_shared.then_some(id))?;
        // A release that did not follow renames has read the source again under its new name.
        if store.source_status(&address, &feed.cluster)?.is_some() {
            store.remove_source(id)?;
        } else {
            store.set_cluster(id, &feed.cluster)?;
        }
        let (id, mut status) = store.add_source(&address, &feed.cluster)?;
        status.former_clusters.retain(|former| *former != old);
        status.former_clusters.push(old);
        store.save_source(id, &status)?;
    }
    Ok(())
}
