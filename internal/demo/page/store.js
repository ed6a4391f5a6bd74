// This is where client.js saves each request with its key. It uses IndexedDB, which has transactions.
// With localStorage, two tabs could both find that nothing is saved, and each would make its own key.

/**
 * @param {string} name
 * @returns {import('./client.js').Store}
 */
export function openStore(name) {
  return {
    async update(member, change) {
      // The browser closes open connections when it clears the site's storage, so every update opens a new one.
      const database = await connect(name);
      try {
        // Strict durability waits for the disk, so that the key is not lost if the device loses power.
        const transaction = database.transaction('attempts', 'readwrite', { durability: 'strict' });
        const attempts = transaction.objectStore('attempts');
        const reading = attempts.get(member);
        return await new Promise((resolve, reject) => {
          reading.onsuccess = () => {
            const next = change(reading.result);
            if (next !== reading.result) attempts.put(next, member);
            transaction.oncomplete = () => resolve(next);
          };
          transaction.onabort = () => reject(transaction.error);
        });
      } finally {
        database.close();
      }
    },
  };
}

/** @type {(name: string) => Promise<IDBDatabase>} */
const connect = (name) => new Promise((resolve, reject) => {
  const opening = indexedDB.open(name, 1);
  opening.onupgradeneeded = () => opening.result.createObjectStore('attempts');
  opening.onsuccess = () => resolve(opening.result);
  opening.onerror = () => reject(opening.error);
});
