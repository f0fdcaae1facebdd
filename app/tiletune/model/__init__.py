"""The words of Tiletune as frozen, typed values. Nothing here touches a file or a device."""
