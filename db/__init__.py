"""The little SQL that the ORM can't express. This package imports nothing else of Waybill's."""
