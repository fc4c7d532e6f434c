/** The client's errors. Each spells out its name, because a minifier renames classes. */

/** The base class of every error that the client throws. */
export class MemoryReviewError extends Error {
  override name = "MemoryReviewError";
  /** The response's status, if there was a response. */
  status?: number;
  /** The response's Retry-After, in seconds. */
  retryAfter?: number;
}

/** The server could not be reached, did not answer in time, or failed. */
export class Unavailable extends MemoryReviewError {
  override name = "Unavailable";
}

/** The server refused the request, and changed nothing. */
export class Refused extends MemoryReviewError {
  override name = "Refused";

  constructor(
    readonly detail: string,
    override status: number,
    readonly field?: string,
  ) {
    super(detail);
  }
}

/** The token is missing, unknown or revoked (401). */
export class Unauthenticated extends Refused {
  override name = "Unauthenticated";
}

/** The token may not do this (403). */
export class Forbidden extends Refused {
  override name = "Forbidden";
}

/** The object does not exist, or the token may not see it (404). */
export class NotFound extends Refused {
  override name = "NotFound";
}

/** The request conflicts with the object's current state (409). */
export class Conflict extends Refused {
  override name = "Conflict";
}

/** The request is too large (413), or a field is not valid (422). */
export class Invalid extends Refused {
  override name = "Invalid";
}

/** A rate limit was reached, or the review queue is full (429). */
export class TooMany extends Refused {
  override name = "TooMany";
}

export const BY_STATUS: Record<number, typeof Refused> = {
  401: Unauthenticated,
  403: Forbidden,
  404: NotFound,
  409: Conflict,
  413: Invalid,
  422: Invalid,
  429: TooMany,
};

/** Anything can be thrown, and not everything can be made a string. */
export function messageOf(error: unknown): string {
  try {
    return String((error as Partial<Error> | null)?.message ?? error);
  } catch {
    return "Unknown error";
  }
}

/** What an episode keeps of an error. Its message is left out, as it may quote a credential. */
export function nameOf(error: unknown): string {
  const name = (error as Partial<Error> | null)?.name;
  return typeof name === "string" ? name : "Error";
}
