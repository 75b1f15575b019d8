import { inject } from 'vitest';
import { kafkaPeer } from './kafka-peer.ts';

/** For a hook that may be the one to start the broker. */
export const KAFKA_START = 280_000;

/** The run's one broker. Test files keep apart by the names of their topics and groups. */
export async function sharedKafka() {
  const facts = await (await fetch(inject('kafkaDesk'))).json();
  if (facts.failure) throw new Error(facts.failure);
  return kafkaPeer(facts);
}
